//! Finds the `#[repr(C)]` structs and the numeric constants of a Rust file.

use std::path::Path;

use crate::source::{
    Constant, Declarations, DeclaredField, Struct, scalar_size, split, starts_with, tokenize, until,
};

/// Reads `name: Type`, after any attributes and visibility.
fn field(tokens: &[String]) -> DeclaredField {
    let before_type = until(tokens, ":");
    let mut field = DeclaredField { name: before_type[before_type.len() - 1].clone(), ..Default::default() };
    let mut rest = &tokens[before_type.len() + 1..];
    while let [_, inside @ .., _] = rest
        && rest[0] == "["
    {
        rest = until(inside, ";");
        field.lengths.push(inside[rest.len() + 1..].to_vec());
    }
    field.element = rest[rest.len() - 1].clone();
    field
}

/// `tokens` start at `repr`.
fn c_struct(tokens: &[String]) -> Struct {
    let alignment = match until(&tokens[2..], ")") {
        [.., align, _, bytes, _] if align == "align" => bytes.parse().expect("an alignment is a number"),
        _ => 1,
    };
    let rest = &tokens[tokens.iter().position(|token| token == "struct").expect("a struct follows")..];
    assert_eq!(rest[2], "{", "{} must have named fields and no generics", rest[1]);
    let fields = split(until(&rest[3..], "}"), ",").into_iter().map(field).collect();
    Struct { name: rest[1].clone(), alignment, fields }
}

pub(crate) fn parse(text: &str, found: &mut Declarations, path: &Path) {
    let tokens = tokenize(text);
    let is_layout = path.iter().rev().take_while(|&part| part != "src").any(|part| part == "layout");
    // The type of the last `impl` block, and the token at which that ends.
    let mut block = ("", 0);
    for at in 1..tokens.len() {
        match &tokens[at..] {
            rest if starts_with(rest, &["repr", "(", "C"]) => found.structs.push(c_struct(rest)),
            [keyword, name, brace, body @ ..] if keyword == "impl" && brace == "{" => {
                block = (name, at + 3 + until(body, "}").len());
            }
            [keyword, name, _, number_type, equals, rest @ ..]
                if keyword == "const"
                    && equals == "="
                    && (number_type == "usize" || scalar_size(number_type).is_some()) =>
            {
                found.constants.push(Constant {
                    name: name.clone(),
                    owner: (at < block.1).then(|| block.0.into()),
                    expression: until(rest, ";").to_vec(),
                    is_shared: is_layout && tokens[at - 1] == "pub",
                });
            }
            _ => {}
        }
    }
}
