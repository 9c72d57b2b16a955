//! What the two parsers share: tokens, the declarations that they find, and C's rules of layout.

use std::fmt;
use std::path::{Path, PathBuf};

pub(crate) type Tokens = Vec<String>;

/// The element type of any CUDA pointer.
pub(crate) const POINTER: &str = "pointer";

pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).expect("the folder is readable");
    let mut paths: Vec<_> = entries.map(|entry| entry.expect("the folder is readable").path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// Splits source text into words, numbers and single punctuation marks, and drops `//` comments.
pub(crate) fn tokenize(text: &str) -> Tokens {
    let mut tokens = Tokens::new();
    for line in text.lines() {
        let mut rest = line.split("//").next().unwrap_or("").trim_start();
        while let Some(first) = rest.chars().next() {
            let continues = |c: char| c.is_alphanumeric() || c == '_' || c == '.' && first.is_ascii_digit();
            let length = rest.find(|c| !continues(c)).unwrap_or(rest.len()).max(first.len_utf8());
            tokens.push(rest[..length].into());
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

pub(crate) fn starts_with(tokens: &[String], words: &[&str]) -> bool {
    tokens.get(..words.len()).is_some_and(|start| start == words)
}

/// The tokens before the first `end` that is outside all brackets, or before an unmatched closing bracket.
pub(crate) fn until<'a>(tokens: &'a [String], end: &str) -> &'a [String] {
    let mut depth = 0;
    let length = tokens.iter().position(|token| {
        let is_end = depth == 0 && token == end;
        match token.as_str() {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        is_end || depth < 0
    });
    &tokens[..length.unwrap_or(tokens.len())]
}

/// Splits at each `separator` that is outside all brackets.
pub(crate) fn split<'a>(mut tokens: &'a [String], separator: &str) -> Vec<&'a [String]> {
    let mut parts = Vec::new();
    while !tokens.is_empty() {
        let part = until(tokens, separator);
        tokens = tokens.get(part.len() + 1..).unwrap_or_default();
        parts.push(part);
    }
    parts
}

pub(crate) struct Struct {
    pub name: String,
    /// From `align(n)` or `alignas(n)`, or else 1.
    pub alignment: usize,
    pub fields: Vec<DeclaredField>,
}

#[derive(Default)]
pub(crate) struct DeclaredField {
    pub name: String,
    /// A scalar type by its Rust name, [`POINTER`], or the name of a struct.
    pub element: String,
    /// The expressions for the array lengths, outermost first.
    pub lengths: Vec<Tokens>,
    /// The components of a CUDA vector type such as `float3`.
    pub components: Option<usize>,
}

pub(crate) struct Constant {
    pub name: String,
    /// The type of the Rust `impl` block that it is in.
    pub owner: Option<String>,
    pub expression: Tokens,
    /// Whether it must have a twin.
    pub is_shared: bool,
}

#[derive(Default)]
pub(crate) struct Declarations {
    pub structs: Vec<Struct>,
    pub constants: Vec<Constant>,
}

pub(crate) struct Field {
    pub name: String,
    pub element: String,
    pub lengths: Vec<usize>,
    pub is_vector: bool,
    pub offset: usize,
    pub size: usize,
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lengths: String = self.lengths.iter().map(|length| format!("[{length}]")).collect();
        write!(f, "`{}: {}{lengths}` at byte {}", self.name, self.element, self.offset)
    }
}

pub(crate) struct Layout {
    pub fields: Vec<Field>,
    pub size: usize,
    pub alignment: usize,
}

pub(crate) fn scalar_size(name: &str) -> Option<usize> {
    match name {
        "u8" | "i8" => Some(1),
        "u16" | "i16" => Some(2),
        "u32" | "i32" | "f32" => Some(4),
        "u64" | "i64" | "f64" | POINTER => Some(8),
        _ => None,
    }
}

impl Declarations {
    pub(crate) fn find(&self, name: &str) -> Option<&Struct> {
        let mut found = self.structs.iter().filter(|declared| declared.name == name);
        let first = found.next();
        assert!(found.next().is_none(), "two structs are named {name}");
        first
    }

    /// The fields with their offsets. A nested struct that `is_inlined` is replaced by its own fields.
    pub(crate) fn lay_out(&self, declared: &Struct, is_inlined: &dyn Fn(&str) -> bool) -> Layout {
        let mut layout = Layout { fields: Vec::new(), size: 0, alignment: declared.alignment };
        for DeclaredField { name, element, lengths, components } in &declared.fields {
            let unreadable = || format!("cannot read the type of {}::{name}", declared.name);
            let nested = self.find(element).map(|nested| self.lay_out(nested, is_inlined));
            let element_size = nested.as_ref().map(|nested| nested.size).or(scalar_size(element));
            let element_size = element_size.unwrap_or_else(|| panic!("{}", unreadable()));
            let alignment = match (&nested, components) {
                (Some(nested), _) => nested.alignment,
                (None, Some(count @ (2 | 4))) => (count * element_size).min(16),
                (None, _) => element_size,
            };
            let length =
                |tokens: &Tokens| self.evaluate(tokens, None).unwrap_or_else(|| panic!("{}", unreadable()));
            let lengths: Vec<_> =
                lengths.iter().map(|tokens| length(tokens) as usize).chain(*components).collect();
            let offset = layout.size.next_multiple_of(alignment);
            let size = element_size * lengths.iter().product::<usize>();
            layout.size = offset + size;
            layout.alignment = layout.alignment.max(alignment);
            if let Some(nested) = nested.filter(|_| lengths.is_empty() && is_inlined(element)) {
                let moved = |field: Field| Field { offset: offset + field.offset, ..field };
                layout.fields.extend(nested.fields.into_iter().map(moved));
            } else {
                let (name, element, is_vector) = (name.clone(), element.clone(), components.is_some());
                layout.fields.push(Field { name, element, lengths, is_vector, offset, size });
            }
        }
        layout.size = layout.size.next_multiple_of(layout.alignment);
        layout
    }
}
