//! A topology as the console draws it: boxes, arrows, and the details of each box.

mod layers;
mod layout;
mod node;
mod text;

use std::collections::BTreeSet;

use maas_control::TopologySource;
use maas_topology::Topology;
use maas_topology::graph::Graph;

use self::layout::{Layout, NODE_HEIGHT, Point};
use self::node::Node;

pub const MAX_NODES: usize = 500;
pub const MAX_EDGES: usize = 2000;

pub struct Drawing {
    pub width: i32,
    pub height: i32,
    pub node_width: i32,
    pub node_height: i32,
    pub caption: Option<Point>,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub label: String,
    pub is_inferred: bool,
    /// In SVG's syntax.
    pub path: String,
}

pub struct Neighbour<'a> {
    pub index: usize,
    pub name: &'a str,
    pub label: &'a str,
}

pub struct TooLarge {
    pub nodes: usize,
    pub edges: usize,
}

impl Drawing {
    /// With `around`, only the nodes whose names contain it, and their neighbours.
    pub fn of(topology: &Topology, source: &TopologySource, around: Option<&str>) -> Result<Self, TooLarge> {
        let graph = Graph::of(topology);
        let wanted = around.unwrap_or_default().to_lowercase();
        let matches: Vec<_> = graph.nodes.iter().map(|node| node.name.to_lowercase().contains(&wanted)).collect();
        let links: Vec<_> = graph.edges.iter().filter(|edge| matches[edge.from] || matches[edge.to]).collect();
        let ends = links.iter().flat_map(|edge| [edge.from, edge.to]);
        let kept = Vec::from_iter(BTreeSet::from_iter((0..matches.len()).filter(|&node| matches[node]).chain(ends)));
        if kept.len() > MAX_NODES || links.len() > MAX_EDGES {
            return Err(TooLarge { nodes: kept.len(), edges: links.len() });
        }

        let mut nodes: Vec<_> = kept.iter().map(|&node| Node::of(&graph.nodes[node], source)).collect();
        let renumbered = |node: usize| kept.partition_point(|&other| other < node);
        let pairs: Vec<_> = links.iter().map(|edge| (renumbered(edge.from), renumbered(edge.to))).collect();
        let node_width = nodes.iter().map(Node::width).max().unwrap_or_default();
        let Layout { width, height, corners, routes, caption } =
            Layout::of(&Vec::from_iter(nodes.iter().map(|node| node.is_producer)), &pairs, node_width);
        nodes.iter_mut().zip(corners).for_each(|(node, corner)| node.corner = corner);
        let edges = links.iter().zip(pairs).zip(routes).map(|((link, (from, to)), route)| Edge {
            from,
            to,
            label: link.label(),
            is_inferred: nodes[from].is_inferred,
            path: path(&route),
        });
        let edges = edges.collect();
        Ok(Self { width, height, node_width, node_height: NODE_HEIGHT, caption, nodes, edges })
    }

    /// For the legend: colour and word.
    pub fn kinds(&self) -> BTreeSet<(&str, &str)> {
        self.nodes.iter().map(|node| (node.tone, node.kind.as_str())).collect()
    }

    pub fn has_inferred(&self) -> bool {
        self.nodes.iter().any(|node| node.is_inferred)
    }

    /// Under a title for each direction in which there are any.
    pub fn neighbours(&self, node: usize) -> Vec<(&'static str, Vec<Neighbour<'_>>)> {
        let side = |ends: fn(&Edge) -> (usize, usize)| {
            let own = self.edges.iter().map(|edge| (ends(edge), &edge.label)).filter(|((near, _), _)| *near == node);
            Vec::from_iter(own.map(|((_, index), label)| Neighbour { index, name: &self.nodes[index].name, label }))
        };
        let sides = [("Receives from", side(|it| (it.to, it.from))), ("Sends to", side(|it| (it.from, it.to)))];
        sides.into_iter().filter(|(_, neighbours)| !neighbours.is_empty()).collect()
    }
}

/// Curves that leave and reach each point level. The last bit is straight, for the arrowhead to sit on.
fn path(route: &[Point]) -> String {
    const HEAD: i32 = 8;
    let &[(x, y), .., (end, _)] = route else { return String::new() };
    let curves = route.windows(2).enumerate().map(|(index, step)| {
        let ((x0, y0), (x1, y1)) = (step[0], step[1]);
        let x1 = if index + 2 == route.len() { x1 - (x1 - x0).signum() * HEAD } else { x1 };
        let middle = x0.midpoint(x1);
        format!("C{middle} {y0} {middle} {y1} {x1} {y1}")
    });
    format!("M{x} {y}{}H{end}", String::from_iter(curves))
}
