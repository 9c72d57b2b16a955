//! A formula in `r` that the user typed, evaluated together with its exact slope.
//!
//! The parser is our own because precedence is physics here: `-r^2` must be −(r²), and `a^b^c` must
//! be a^(b^c), as on paper. The expression library we tried binds the minus sign first.

use crate::units::{Mistake, split_number};
use crate::words::{quoted, suggestion};

pub(crate) const MAX_LENGTH: usize = 1000;
pub(crate) const MAX_DEPTH: usize = 32;

/// A function of x: its value and its derivative.
type Function = fn(f64) -> (f64, f64);

const FUNCTIONS: &[(&str, Function)] = &[
    ("exp", |x| (x.exp(), x.exp())),
    ("log", |x| (x.ln(), 1.0 / x)),
    ("ln", |x| (x.ln(), 1.0 / x)),
    ("sqrt", |x| (x.sqrt(), 0.5 / x.sqrt())),
    ("sin", |x| (x.sin(), x.cos())),
    ("cos", |x| (x.cos(), -x.sin())),
    ("sinh", |x| (x.sinh(), x.cosh())),
    ("cosh", |x| (x.cosh(), x.sinh())),
    ("tanh", |x| (x.tanh(), 1.0 - x.tanh().powi(2))),
    ("erf", |x| (libm::erf(x), std::f64::consts::FRAC_2_SQRT_PI * (-x * x).exp())),
    ("erfc", |x| (libm::erfc(x), -std::f64::consts::FRAC_2_SQRT_PI * (-x * x).exp())),
    ("abs", |x| (x.abs(), x.signum())),
    ("step", |x| (if x >= 0.0 { 1.0 } else { 0.0 }, 0.0)),
];

#[derive(Debug)]
enum Node {
    Number(f64),
    Distance,
    Parameter(usize),
    Call(Function, Box<Node>),
    /// One of `+ - * / ^`, or `<` and `>` for the lesser and the greater.
    Binary(char, Box<[Node; 2]>),
}

#[derive(Debug)]
pub(crate) struct Formula {
    root: Node,
    /// The names that it uses besides `r`, in the order that [`Self::at`] takes their values.
    pub parameters: Vec<String>,
}

impl Formula {
    pub(crate) fn parse(text: &str) -> Result<Self, Mistake> {
        if text.chars().count() > MAX_LENGTH {
            let help = "tabulate the potential, and use [pair.table]";
            return Err((format!("the formula is longer than {MAX_LENGTH} characters"), help.into()));
        }
        let text = text.replace("**", "^").replace('−', "-");
        let mut parser = Parser { rest: &text, parameters: Vec::new() };
        let root = parser.sum(0)?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("an operator", "write products with `*`, and match the brackets"));
        }
        Ok(Self { root, parameters: parser.parameters })
    }

    /// The value at `r`, and its derivative with respect to `r`.
    pub(crate) fn at(&self, r: f64, parameters: &[f64]) -> (f64, f64) {
        self.root.at(r, parameters)
    }
}

impl Node {
    fn binary(operator: char, left: Self, right: Self) -> Self {
        Self::Binary(operator, Box::new([left, right]))
    }

    fn at(&self, r: f64, parameters: &[f64]) -> (f64, f64) {
        // A constant adds nothing to a slope, even where its partial derivative is not finite.
        let chain = |partial: f64, slope: f64| if slope == 0.0 { 0.0 } else { partial * slope };
        match self {
            Self::Number(value) => (*value, 0.0),
            Self::Distance => (r, 1.0),
            Self::Parameter(index) => (parameters[*index], 0.0),
            Self::Call(function, argument) => {
                let (x, slope) = argument.at(r, parameters);
                let (value, partial) = function(x);
                (value, chain(partial, slope))
            }
            Self::Binary(operator, operands) => {
                let ((a, da), (b, db)) = (operands[0].at(r, parameters), operands[1].at(r, parameters));
                match operator {
                    '+' => (a + b, da + db),
                    '-' => (a - b, da - db),
                    '*' => (a * b, chain(b, da) + chain(a, db)),
                    '/' => (a / b, da / b - chain(a / b / b, db)),
                    '^' => (a.powf(b), chain(b * a.powf(b - 1.0), da) + chain(a.powf(b) * a.ln(), db)),
                    _ if (a < b) == (*operator == '<') => (a, da),
                    _ => (b, db),
                }
            }
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    parameters: Vec<String>,
}

impl Parser<'_> {
    fn take(&mut self, any_of: &str) -> Option<char> {
        self.rest = self.rest.trim_start();
        let found = self.rest.chars().next().filter(|&c| any_of.contains(c))?;
        self.rest = &self.rest[found.len_utf8()..];
        Some(found)
    }

    fn expected(&self, what: &str, help: &str) -> Mistake {
        let rest = self.rest.trim();
        let place = if rest.is_empty() { "at its end".into() } else { format!("before {}", quoted(rest)) };
        (format!("the formula needs {what} {place}"), help.into())
    }

    fn sum(&mut self, depth: usize) -> Result<Node, Mistake> {
        let mut node = self.product(depth)?;
        while let Some(operator) = self.take("+-") {
            node = Node::binary(operator, node, self.product(depth)?);
        }
        Ok(node)
    }

    fn product(&mut self, depth: usize) -> Result<Node, Mistake> {
        let mut node = self.power(depth)?;
        while let Some(operator) = self.take("*/") {
            node = Node::binary(operator, node, self.power(depth)?);
        }
        Ok(node)
    }

    fn power(&mut self, depth: usize) -> Result<Node, Mistake> {
        if depth > MAX_DEPTH {
            return Err((format!("the formula nests more than {MAX_DEPTH} deep"), "simplify it".into()));
        }
        if let Some(sign) = self.take("+-") {
            return Ok(Node::binary(sign, Node::Number(0.0), self.power(depth + 1)?));
        }
        let base = self.operand(depth + 1)?;
        Ok(if self.take("^").is_some() { Node::binary('^', base, self.power(depth + 1)?) } else { base })
    }

    fn ended_by(&mut self, end: &str, depth: usize) -> Result<Node, Mistake> {
        let node = self.sum(depth)?;
        let help = "write products with `*`, and match the brackets";
        self.take(end).map(|_| node).ok_or_else(|| self.expected(&format!("`{end}`"), help))
    }

    fn operand(&mut self, depth: usize) -> Result<Node, Mistake> {
        if self.take("(").is_some() {
            return self.ended_by(")", depth);
        }
        if let Some((number, rest)) = split_number(self.rest) {
            self.rest = rest;
            return Ok(Node::Number(number));
        }
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        if end == 0 {
            return Err(self.expected("a number, a name or `(`", "an example: \"a * exp(-r / b)\""));
        }
        let (name, rest) = self.rest.split_at(end);
        self.rest = rest;
        if self.take("(").is_some() {
            return self.call(name, depth);
        }
        Ok(match name {
            "r" => Node::Distance,
            "pi" | "π" => Node::Number(std::f64::consts::PI),
            _ => {
                Node::Parameter(self.parameters.iter().position(|known| known == name).unwrap_or_else(|| {
                    self.parameters.push(name.into());
                    self.parameters.len() - 1
                }))
            }
        })
    }

    fn call(&mut self, name: &str, depth: usize) -> Result<Node, Mistake> {
        if let "min" | "max" = name {
            let operator = if name == "min" { '<' } else { '>' };
            return Ok(Node::binary(operator, self.ended_by(",", depth)?, self.ended_by(")", depth)?));
        }
        let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
            let names: Vec<_> = FUNCTIONS.iter().map(|(name, _)| *name).chain(["min", "max"]).collect();
            return Err((format!("unknown function {}", quoted(name)), suggestion(name, &names)));
        };
        Ok(Node::Call(function, Box::new(self.ended_by(")", depth)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn precedence_is_that_of_paper() {
        for (text, value) in [
            ("-r^2", -9.0),
            ("2^r^2", 512.0),
            ("r**-1 * 6", 2.0),
            ("12 / r / 2 - 1 - 1", 0.0),
            ("1e1-r", 7.0),
            ("min(r, 2) + max(r, 2)", 5.0),
        ] {
            assert_eq!(Formula::parse(text).unwrap().at(3.0, &[]).0, value, "{text}");
        }
    }

    #[test]
    fn slopes_match_finite_differences() {
        let calls = FUNCTIONS.iter().map(|(name, _)| format!("{name}(a * r)"));
        for text in calls.chain(["(r - 2)^2 / r^a", "a^r", "max(r, 1 / r) * min(a, r^3)"].map(String::from)) {
            let formula = Formula::parse(&text).unwrap();
            let difference = (formula.at(0.7 + 1e-6, &[1.3]).0 - formula.at(0.7 - 1e-6, &[1.3]).0) / 2e-6;
            assert!((formula.at(0.7, &[1.3]).1 - difference).abs() < 1e-7, "{text}");
        }
    }

    #[test]
    fn malformed_formulas_are_refused() {
        let (deep, signs) =
            (format!("{}r{}", "(".repeat(40), ")".repeat(40)), format!("{}r", "-".repeat(900)));
        for text in ["", "2 r", "(r", "r)", "r +", "foo(r)", "min(r)", "exp(r, 1)", "r $ 2", &deep, &signs] {
            assert!(Formula::parse(text).is_err(), "{text}");
        }
    }
}
