-- For wrk: posts the body in the file that is the first argument, over and over.
-- With a second argument, it ends after that many replies.

local function count_down(left)
  return function(status, _, body)
    if status ~= 200 then
      io.stderr:write(status, " ", body, "\n")
      os.exit(1)
    end
    left = left - 1
    if left == 0 then
      print("RESULT")
      os.exit(0)
    end
  end
end

function init(arguments)
  wrk.method, wrk.body = "POST", assert(io.open(arguments[1])):read("*a")
  -- wrk hands replies to Lua only if this is set, which a measured run is better without.
  if arguments[2] then response = count_down(tonumber(arguments[2])) end
end

function done(summary, latency)
  local e = summary.errors
  local failures = e.connect + e.read + e.write + e.status + e.timeout
  print("RESULT", summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3, failures)
end
