//! Evaluates the simple constant expressions of both languages.
//!
//! All values are `f64`, which holds every integer that occurs exactly. A bitwise complement has 32 bits.

use crate::source::{Constant, Declarations, scalar_size, until};

/// Binary operators, from the lowest precedence to the highest. `<` and `>` stand for the shifts.
const OPERATORS: [&[&str]; 3] = [&["<", ">"], &["+", "-"], &["*", "/"]];

fn number(text: &str) -> Option<f64> {
    let text = text.replace('_', "");
    let Some(hex) = text.strip_prefix("0x") else {
        return text.split(['u', 'i', 'f']).next()?.parse().ok();
    };
    let (digits, power) = hex.split_once('p').unwrap_or((hex, "0"));
    let mantissa = u64::from_str_radix(digits.split('u').next()?, 16).ok()?;
    Some(mantissa as f64 * number(power)?.exp2())
}

struct Parser<'a> {
    declarations: &'a Declarations,
    /// What `Self` means.
    owner: Option<&'a str>,
    rest: &'a [String],
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().map(String::as_str)
    }

    fn skip(&mut self, token: &str) -> bool {
        self.rest.first().is_some_and(|first| first == token) && self.next().is_some()
    }

    fn expression(&mut self, level: usize) -> Option<f64> {
        let Some(operators) = OPERATORS.get(level) else {
            let value = self.operand();
            if self.skip("as") {
                self.next();
            }
            return value;
        };
        let mut value = self.expression(level + 1)?;
        while let Some(&operator) = operators.iter().find(|operator| self.skip(operator)) {
            if level == 0 && !self.skip(operator) {
                return None;
            }
            let right = self.expression(level + 1)?;
            value = match operator {
                "<" => value * right.exp2(),
                ">" => (value / right.exp2()).floor(),
                "+" => value + right,
                "-" => value - right,
                "*" => value * right,
                _ => value / right,
            };
        }
        Some(value)
    }

    fn operand(&mut self) -> Option<f64> {
        match self.next()? {
            "(" => self.expression(0).filter(|_| self.skip(")")),
            "-" => Some(-self.operand()?),
            "!" | "~" => Some((!(self.operand()? as u32)).into()),
            "size_of" => self.size_of(),
            text if text.starts_with(|c: char| c.is_ascii_digit()) => number(text),
            name => self.path(name),
        }
    }

    /// Reads `::<Type>()`.
    fn size_of(&mut self) -> Option<f64> {
        let turbofish = until(self.rest, "(");
        self.rest = self.rest.get(turbofish.len() + 2..)?;
        let name = turbofish.get(3)?;
        let name = if name == "Self" { self.owner? } else { name };
        let of_struct = || Some(self.declarations.lay_out(self.declarations.find(name)?, &|_| false).size);
        scalar_size(name).or_else(of_struct).map(|size| size as f64)
    }

    fn path(&mut self, mut name: &'a str) -> Option<f64> {
        let mut owner = None;
        while self.skip(":") && self.skip(":") {
            owner = if name == "Self" { self.owner } else { Some(name) };
            name = self.next()?;
        }
        if (owner, name) == (Some("u32"), "MAX") {
            return Some(u32::MAX.into());
        }
        let named = || self.declarations.constants.iter().filter(|constant| constant.name == name);
        let constant = named().find(|constant| constant.owner.as_deref() == owner).or(named().next())?;
        self.declarations.value_of(constant)
    }
}

impl Declarations {
    /// `None` if the expression is beyond this evaluator.
    pub(crate) fn evaluate(&self, tokens: &[String], owner: Option<&str>) -> Option<f64> {
        let mut parser = Parser { declarations: self, owner, rest: tokens };
        parser.expression(0).filter(|_| parser.rest.is_empty())
    }

    pub(crate) fn value_of(&self, constant: &Constant) -> Option<f64> {
        self.evaluate(&constant.expression, constant.owner.as_deref())
    }
}
