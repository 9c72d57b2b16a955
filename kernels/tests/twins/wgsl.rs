//! Finds the constants of a WGSL file.

use std::path::Path;

use crate::source::{Constant, Declarations, tokenize, until};

pub(crate) fn parse(text: &str, found: &mut Declarations, _: &Path) {
    let tokens = tokenize(text);
    for (at, _) in tokens.iter().enumerate().filter(|(_, token)| *token == "const") {
        // A conversion becomes a pair of parentheses.
        let expression =
            until(&tokens[at + 3..], ";").iter().filter(|token| *token != "f32").cloned().collect();
        found.constants.push(Constant {
            name: tokens[at + 1].clone(),
            owner: None,
            expression,
            is_shared: false,
        });
    }
}
