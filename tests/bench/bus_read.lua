-- For wrk on one thread, given a subscription's URL: receives in batches of 100, and completes each batch.
-- It ends once it has completed as many messages as its argument says, and prints how many that was.

local wanted, receive
local completes, seen, received, unfinished = {}, {}, 0, 0

local function fail(...)
  io.stderr:write(...)
  os.exit(1)
end

function init(arguments)
  wanted = tonumber(arguments[1])
  receive = wrk.format("PUT", wrk.path .. "/messages/receive", nil, '{"max_messages":100}')
end

function request()
  return table.remove(completes) or receive
end

function response(status, _, body)
  if status == 204 then
    unfinished = unfinished - 1
    if received >= wanted and unfinished == 0 then
      print("RESULT", received)
      os.exit(0)
    end
    return
  end
  if status ~= 200 then fail(status, " ", body, "\n") end
  -- A plain search, since a pattern would be tried at every byte.
  local ids, _, before = {}, body:find('"id":"', 1, true)
  while before do
    local id = body:sub(before + 1, body:find('"', before + 1, true) - 1)
    if seen[id] then fail("message ", id, " came twice\n") end
    seen[id], ids[#ids + 1] = true, id
    _, before = body:find('"id":"', before, true)
  end
  if #ids > 0 then
    received, unfinished = received + #ids, unfinished + 1
    local list = '{"ids":["' .. table.concat(ids, '","') .. '"]}'
    completes[#completes + 1] = wrk.format("PUT", wrk.path .. "/messages/complete", nil, list)
  end
end
