//! One connected part in columns: which column each node is in, their order there, and their heights.

/// The room that a node, and an edge that passes between nodes, takes in a column.
pub const NODE_ROOM: i32 = 54;
const LANE_ROOM: i32 = 14;
/// A longer edge gets no lane and runs behind the nodes, which bounds the work.
pub const MAX_SPAN: usize = 12;
const SWEEPS: usize = 12;
/// Sweeps get stuck in an order that depends on where they start.
const STARTS: usize = 4;

/// Slots are the nodes, followed by the lanes that long edges take through a column.
pub struct Layers {
    pub column: Vec<usize>,
    /// Of each slot's middle, from the part's top.
    pub y: Vec<i32>,
    /// The slots of each edge, from left to right.
    pub chains: Vec<Vec<usize>>,
    pub height: i32,
}

impl Layers {
    pub fn of(nodes: usize, edges: &[(usize, usize)]) -> Self {
        let mut column = columns(nodes, edges);
        let mut chain = |&(from, to): &(usize, usize)| {
            let (left, right) = if column[from] <= column[to] { (from, to) } else { (to, from) };
            let (between, first) = (column[left] + 1..column[right], column.len());
            if between.len() < MAX_SPAN {
                column.extend(between);
            }
            [left].into_iter().chain(first..column.len()).chain([right]).collect::<Vec<_>>()
        };
        let chains: Vec<_> = edges.iter().map(&mut chain).collect();
        let mut sides = [vec![Vec::new(); column.len()], vec![Vec::new(); column.len()]];
        for step in chains.iter().flat_map(|chain| chain.windows(2)) {
            if column[step[0]] + 1 == column[step[1]] {
                sides[0][step[1]].push(step[0]);
                sides[1][step[0]].push(step[1]);
            }
        }
        let room = |slot: usize| if slot < nodes { NODE_ROOM } else { LANE_ROOM };
        let tries = (0..STARTS).map(|start| untangled(&column, &sides, start * nodes / STARTS));
        let (_, order) = tries.min_by_key(|(crossings, _)| *crossings).unwrap_or_default();
        let mut y = heights(&order, &sides, room);
        let top = (0..y.len()).map(|slot| y[slot] - room(slot) / 2).min().unwrap_or(0);
        y.iter_mut().for_each(|y| *y -= top);
        let height = (0..y.len()).map(|slot| y[slot] + room(slot) / 2).max().unwrap_or(0);
        Self { column, y, chains, height }
    }
}

/// Each slot's neighbours in the column to its left, and in that to its right.
type Sides = [Vec<Vec<usize>>; 2];

/// Every edge leads to the right, except one that closes a cycle.
fn columns(nodes: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let (mut targets, mut is_fed) = (vec![Vec::new(); nodes], vec![false; nodes]);
    for &(from, to) in edges.iter().filter(|(from, to)| from != to) {
        targets[from].push(to);
        is_fed[to] = true;
    }
    // A depth-first walk finishes the target of an edge before its source, unless the edge closes a cycle.
    let (mut finished, mut is_seen) = (Vec::new(), vec![false; nodes]);
    let mut stack: Vec<_> = (0..nodes).rev().map(|node| (node, false)).collect();
    stack.sort_by_key(|&(node, _)| !is_fed[node]);
    while let Some((node, is_done)) = stack.pop() {
        if is_done {
            finished.push(node);
        } else if !std::mem::replace(&mut is_seen[node], true) {
            stack.push((node, true));
            stack.extend(targets[node].iter().map(|&target| (target, false)));
        }
    }
    let (mut column, mut is_placed) = (vec![0; nodes], vec![false; nodes]);
    for &node in finished.iter().rev() {
        is_placed[node] = true;
        for &target in targets[node].iter().filter(|&&target| !is_placed[target]) {
            column[target] = column[target].max(column[node] + 1);
        }
    }
    // What nothing feeds moves up to its nearest target.
    for node in (0..nodes).filter(|&node| !is_fed[node]) {
        column[node] = targets[node].iter().map(|&target| column[target] - 1).min().unwrap_or(0);
    }
    column
}

/// The crossings, and the slots of each column from the top. Sweeps sort them by the mean place of their neighbours.
fn untangled(column: &[usize], sides: &Sides, start: usize) -> (usize, Vec<Vec<usize>>) {
    let mut order = vec![Vec::new(); column.iter().max().map_or(0, |last| last + 1)];
    // Starting in the order of a walk keeps what belongs together near.
    let (mut place, mut stack) =
        (vec![usize::MAX; column.len()], Vec::from_iter((0..column.len()).rev().chain([start])));
    while let Some(slot) = stack.pop() {
        if place[slot] == usize::MAX {
            place[slot] = order[column[slot]].len();
            order[column[slot]].push(slot);
            stack.extend(sides.iter().flat_map(|side| side[slot].iter().rev()));
        }
    }
    let mut best = (crossings(&order, &sides[1], &place), order.clone());
    for sweep in 0..SWEEPS {
        for index in swept(order.len(), sweep) {
            let side = &sides[sweep % 2];
            // A slot without neighbours on that side keeps its place.
            let mut movable: Vec<_> = order[index].iter().copied().filter(|&slot| !side[slot].is_empty()).collect();
            let places: Vec<_> = movable.iter().map(|&slot| place[slot]).collect();
            movable.sort_by_cached_key(|&slot| {
                side[slot].iter().map(|&other| place[other] * 1000).sum::<usize>() / side[slot].len()
            });
            for (slot, at) in movable.into_iter().zip(places) {
                (order[index][at], place[slot]) = (slot, at);
            }
        }
        let count = crossings(&order, &sides[1], &place);
        if count < best.0 {
            best = (count, order.clone());
        }
    }
    best
}

/// Rightwards in an even sweep, leftwards in an odd one.
fn swept(columns: usize, sweep: usize) -> impl Iterator<Item = usize> {
    (0..columns).map(move |index| if sweep.is_multiple_of(2) { index } else { columns - 1 - index })
}

fn crossings(order: &[Vec<usize>], right: &[Vec<usize>], place: &[usize]) -> usize {
    let mut count = 0;
    for slots in order {
        let mut above: Vec<usize> = Vec::new();
        for &slot in slots {
            let ends = right[slot].iter().map(|&other| place[other]);
            count += ends.clone().map(|end| above.len() - above.partition_point(|&it| it <= end)).sum::<usize>();
            ends.for_each(|end| above.insert(above.partition_point(|&it| it <= end), end));
        }
    }
    count
}

/// Each slot comes as near to the middle of its neighbours as the others in its column allow.
fn heights(order: &[Vec<usize>], sides: &Sides, room: impl Fn(usize) -> i32) -> Vec<i32> {
    let mut packed = vec![0; sides[0].len()];
    for slots in order {
        let mut top = -slots.iter().map(|&slot| room(slot)).sum::<i32>() / 2;
        for &slot in slots {
            packed[slot] = top + room(slot) / 2;
            top += room(slot);
        }
    }
    let mut y = packed.clone();
    for sweep in 0..SWEEPS {
        for slots in swept(order.len(), sweep).map(|index| &order[index]) {
            // Runs of slots that would collide, and so shift as one: the sum of the shifts they want, and their number.
            let mut runs: Vec<(i32, i32)> = Vec::new();
            for &slot in slots {
                let near: Vec<_> = sides.iter().flat_map(|side| &side[slot]).map(|&other| y[other]).collect();
                let wanted = near.iter().sum::<i32>().checked_div(near.len() as i32).unwrap_or(y[slot]);
                let mut run = (wanted - packed[slot], 1);
                while let Some(last) = runs.pop_if(|last| last.0 / last.1 > run.0 / run.1) {
                    run = (last.0 + run.0, last.1 + run.1);
                }
                runs.push(run);
            }
            let shifts = runs.iter().flat_map(|&(sum, count)| (0..count).map(move |_| sum / count));
            slots.iter().zip(shifts).for_each(|(&slot, shift)| y[slot] = packed[slot] + shift);
        }
    }
    y
}
