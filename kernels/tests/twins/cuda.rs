//! Finds the structs, the `constexpr` numbers and the enum values of a CUDA file.

use std::path::Path;

use crate::source::{Constant, Declarations, DeclaredField, POINTER, Struct, Tokens, split, tokenize, until};

/// A type's name in Rust, and its components if it is a vector.
fn translate(name: &str) -> (&str, Option<usize>) {
    let stem = name.trim_end_matches(['2', '3', '4']);
    let scalar = match stem {
        "float" => "f32",
        "double" => "f64",
        "int" => "i32",
        "uint" => "u32",
        _ => return (name, None),
    };
    (scalar, name[stem.len()..].parse().ok())
}

/// Reads `name`, `*name` or `(*name)`, with any array lengths after it.
fn declarator(type_name: &str, tokens: &[String]) -> DeclaredField {
    let head = until(tokens, "[");
    let is_word = |token: &&String| token.starts_with(char::is_alphabetic);
    let name = head.iter().rfind(is_word).cloned().unwrap_or_default();
    let (element, components) =
        if head.iter().any(|token| token == "*") { (POINTER, None) } else { translate(type_name) };
    // After `(*name)`, the lengths are those of the array that is pointed to.
    let brackets = if head.iter().any(|token| token == "(") { &[] } else { &tokens[head.len()..] };
    let lengths = brackets.split(|token| token == "]").filter_map(|length| Some(length.get(1..)?.to_vec()));
    DeclaredField { name, element: element.into(), lengths: lengths.collect(), components }
}

/// The data members of a struct, which must come before its methods.
fn fields(body: &[String]) -> Vec<DeclaredField> {
    let is_data = |statement: &&[String]| {
        !statement.iter().any(|token| ["DEVICE", "__device__", "template"].contains(&token.as_str()))
    };
    let mut fields = Vec::new();
    for statement in split(body, ";").into_iter().take_while(is_data) {
        let statement: Tokens = statement.iter().filter(|token| *token != "const").cloned().collect();
        if let [type_name, declarators @ ..] = &statement[..]
            && type_name != "static"
        {
            fields.extend(split(declarators, ",").into_iter().map(|tokens| declarator(type_name, tokens)));
        }
    }
    fields
}

fn constant(name: &str, expression: Tokens) -> Constant {
    Constant { name: name.into(), owner: None, expression, is_shared: false }
}

pub(crate) fn parse(text: &str, found: &mut Declarations, _: &Path) {
    let tokens = tokenize(text);
    for (at, keyword) in tokens.iter().enumerate() {
        let rest = &tokens[at + 1..];
        match (keyword.as_str(), rest) {
            ("struct", [name, brace, body @ ..]) if brace == "{" => {
                found.structs.push(Struct {
                    name: name.clone(),
                    alignment: 1,
                    fields: fields(until(body, "}")),
                });
            }
            ("struct", [alignas, _, bytes, _, name, _, body @ ..]) if alignas == "alignas" => {
                let alignment = bytes.parse().expect("an alignment is a number");
                found.structs.push(Struct {
                    name: name.clone(),
                    alignment,
                    fields: fields(until(body, "}")),
                });
            }
            ("constexpr", [_, _, equals, ..]) if equals == "=" => {
                for definition in split(until(&rest[1..], ";"), ",") {
                    found.constants.push(constant(&definition[0], definition[2..].to_vec()));
                }
            }
            ("enum", _) => {
                let body = until(&rest[until(rest, "{").len() + 1..], "}");
                let mut next = tokenize("0");
                for value in split(body, ",") {
                    found
                        .constants
                        .push(constant(&value[0], value.get(2..).map_or(next.clone(), <[_]>::to_vec)));
                    let last = &found.constants[found.constants.len() - 1];
                    next = tokenize(&format!("({}) + 1", last.expression.join(" ")));
                }
            }
            _ => {}
        }
    }
}
