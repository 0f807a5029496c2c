//! An upper bound on how deeply YAML's brackets nest, in one pass.
//!
//! Whether a bracket is real depends on indentation, quotes and comments before it, which only a parser knows. So
//! every bracket is taken as the possible start of a flow collection, and read on from there by the simple rules that
//! hold inside one. Readings that reach the same state merge, keeping the deepest. A closing bracket in quotes or in a
//! comment therefore never hides an open one, and the reading from a stray one ends where the parser would fail.

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    TokenStart,
    Plain,
    /// An anchor, an alias or a dash, which ends at a space, or else a plain scalar, which does not.
    Word,
    /// May hold brackets.
    Tag,
    SingleQuoted,
    DoubleQuoted,
    Escaped,
    Comment,
    /// After a closing quote or bracket, where no other value may begin.
    Ended,
}

use State::{Comment, DoubleQuoted, Ended, Escaped, Plain, SingleQuoted, Tag, TokenStart, Word};

const STATES: [State; 9] = [TokenStart, Plain, Word, Tag, SingleQuoted, DoubleQuoted, Escaped, Comment, Ended];

pub(crate) fn exceeds(text: &str, limit: usize) -> bool {
    // For each state, the depth of the deepest reading in it; 0 for none.
    let mut depths = [0; STATES.len()];
    let mut previous = ' ';
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let mut next = [0; STATES.len()];
        let mut reach = |state: State, depth: usize| next[state as usize] = depth.max(next[state as usize]);
        if matches!(c, '[' | '{') {
            reach(TokenStart, 1);
        }
        for (state, depth) in STATES.into_iter().zip(depths).filter(|(_, depth)| *depth > 0) {
            match (state, c) {
                (SingleQuoted, '\'') | (DoubleQuoted, '"') => reach(Ended, depth),
                (DoubleQuoted, '\\') => reach(Escaped, depth),
                (DoubleQuoted | Escaped, _) => reach(DoubleQuoted, depth),
                (Comment, c) if is_break(c) => reach(TokenStart, depth),
                (SingleQuoted | Comment, _) => reach(state, depth),
                (Tag, c) if is_blank(c) => reach(TokenStart, depth),
                (Tag, ',') => [Tag, TokenStart].into_iter().for_each(|state| reach(state, depth)),
                (Tag, _) => reach(Tag, depth),
                (Plain | Ended, '[' | '{') => {}
                (_, '[' | '{') => reach(TokenStart, depth + 1),
                (_, ']' | '}') => reach(Ended, depth - 1),
                (_, ',') | (TokenStart | Ended, '?' | ':') => reach(TokenStart, depth),
                (TokenStart | Ended, '\'') => reach(SingleQuoted, depth),
                (TokenStart, '"') => reach(DoubleQuoted, depth),
                (TokenStart | Ended, '#') => reach(Comment, depth),
                (Ended, c) if is_blank(c) || c == '\u{feff}' => reach(Ended, depth),
                (Ended, _) => {}
                (TokenStart, '!') => reach(Tag, depth),
                (TokenStart, '&' | '*' | '-' | '.' | '%' | '\u{feff}') => {
                    [Word, TokenStart].into_iter().for_each(|state| reach(state, depth));
                }
                (TokenStart, c) if is_blank(c) => reach(TokenStart, depth),
                (Word, c) if is_blank(c) || c == ':' || c == '?' => {
                    [Plain, TokenStart].into_iter().for_each(|state| reach(state, depth));
                }
                (Word, _) => reach(Word, depth),
                (_, '#') if is_blank(previous) => reach(Comment, depth),
                (_, ':') if chars.peek().is_none_or(|c| is_blank(*c)) => reach(TokenStart, depth),
                _ => reach(Plain, depth),
            }
        }
        if next.iter().any(|depth| *depth > limit) {
            return true;
        }
        (depths, previous) = (next, c);
    }
    false
}

pub fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_blank(c: char) -> bool {
    c == ' ' || c == '\t' || is_break(c)
}
