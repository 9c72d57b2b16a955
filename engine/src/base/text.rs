//! Formats numbers, names and suggestions for messages.

/// `value` to at most `digits` significant digits, in exponent form only when very large or small.
pub fn significant(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    if rounded == 0.0 {
        "0".into()
    } else if (1e-4..1e7).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// An integer with thousands separators, such as "1,048,576".
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    let mut text = String::new();
    for (k, digit) in digits.char_indices() {
        if k > 0 && (digits.len() - k).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A count with its noun, such as "1 site" or "2,000 sites".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A number of bytes in decimal units, such as "12.3 GB".
pub fn bytes(count: f64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB")];
    let (size, unit) = units.into_iter().find(|&(size, _)| count >= size).unwrap_or((1e3, "kB"));
    format!("{} {unit}", significant(count / size, 3))
}

/// A user's text in backticks, truncated if long, with control characters replaced by spaces.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    let shown: String = text.chars().take(LONGEST).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(LONGEST).is_some() { "…" } else { "" })
}

/// Quotes text, if necessary, so that a POSIX shell reads it as one word.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "/._-=+:,".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// The choice that `typed` most likely misspells or abbreviates, if any is close enough.
pub(crate) fn closest<'a>(typed: &str, choices: &[&'a str]) -> Option<&'a str> {
    let typed: String = typed.chars().take(64).flat_map(char::to_lowercase).collect();
    let distance = |choice: &str| {
        let choice = choice.to_lowercase();
        let abbreviated = typed.len() >= 3 && choice.starts_with(&typed) && choice != typed;
        if abbreviated { 1 } else { strsim::osa_distance(&typed, &choice) }
    };
    let (distance, choice) = choices
        .iter()
        .map(|&choice| (distance(choice), choice))
        .min_by_key(|&(distance, choice)| (distance, !choice.starts_with(&typed)))?;
    (distance <= (typed.chars().count() + 1) / 3).then_some(choice)
}

/// The help for an unknown name: "did you mean `cutoff`?", or else a list of all the choices.
pub(crate) fn suggestion(typed: &str, choices: &[&str]) -> String {
    match closest(typed, choices) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None => format!("use {}", one_of(choices)),
    }
}

/// Lists choices as "`a`, `b` or `c`".
pub(crate) fn one_of(choices: &[&str]) -> String {
    let names: Vec<_> = choices.iter().map(|choice| quoted(choice)).collect();
    match names.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
        None => "nothing".into(),
    }
}
