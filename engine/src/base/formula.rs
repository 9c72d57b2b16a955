//! Parses a user's formula in `r`, and evaluates it with its exact derivative (forward-mode differentiation).
//!
//! The parser is our own because precedence changes the potential: `-r^2` must mean −(r²), and `a^b^c` must
//! mean a^(b^c). The expression library that was tried binds the minus sign first.

use super::diagnostic::Diagnostic;
use super::text::{quoted, suggestion};
use super::units::split_number;

pub(crate) const MAX_LENGTH: usize = 1000;
pub(crate) const MAX_DEPTH: usize = 32;

/// Maps x to the function's value and its derivative.
type UnaryFunction = fn(f64) -> (f64, f64);

const FUNCTIONS: &[(&str, UnaryFunction)] = &[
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
enum Expression {
    Number(f64),
    Distance,
    Parameter(usize),
    Call(UnaryFunction, Box<Expression>),
    /// The operator is one of `+ - * / ^`, or `<` for `min` and `>` for `max`.
    Binary(char, Box<[Expression; 2]>),
}

#[derive(Debug)]
pub struct Formula {
    root: Expression,
    /// The variables other than `r`, in the order in which [`Self::evaluate`] takes their values.
    pub parameters: Vec<String>,
}

impl Formula {
    pub(crate) fn parse(text: &str) -> Result<Self, Diagnostic> {
        if text.chars().count() > MAX_LENGTH {
            let help = "tabulate the potential, and use [pair.table]";
            return Err(Diagnostic::new(format!("the formula is longer than {MAX_LENGTH} characters"), help));
        }
        let text = text.replace("**", "^").replace('−', "-");
        let mut parser = FormulaParser { rest: &text, parameters: Vec::new() };
        let root = parser.sum(0)?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("an operator", "write products with `*`, and match the brackets"));
        }
        Ok(Self { root, parameters: parser.parameters })
    }

    /// The value at `r`, and its derivative with respect to `r`.
    pub(crate) fn evaluate(&self, r: f64, parameters: &[f64]) -> (f64, f64) {
        self.root.evaluate(r, parameters)
    }
}

impl Expression {
    fn binary(operator: char, left: Self, right: Self) -> Self {
        Self::Binary(operator, Box::new([left, right]))
    }

    fn evaluate(&self, r: f64, parameters: &[f64]) -> (f64, f64) {
        // The chain rule. A constant contributes nothing, even where the partial derivative is not finite.
        let chain =
            |partial: f64, derivative: f64| if derivative == 0.0 { 0.0 } else { partial * derivative };
        match self {
            Self::Number(value) => (*value, 0.0),
            Self::Distance => (r, 1.0),
            Self::Parameter(index) => (parameters[*index], 0.0),
            Self::Call(function, argument) => {
                let (x, derivative) = argument.evaluate(r, parameters);
                let (value, partial) = function(x);
                (value, chain(partial, derivative))
            }
            Self::Binary(operator, operands) => {
                let (a, da) = operands[0].evaluate(r, parameters);
                let (b, db) = operands[1].evaluate(r, parameters);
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

/// A recursive-descent parser, with a method for each level of precedence.
struct FormulaParser<'a> {
    rest: &'a str,
    parameters: Vec<String>,
}

impl FormulaParser<'_> {
    /// Consumes the next character after any whitespace, if it is in `any_of`.
    fn take(&mut self, any_of: &str) -> Option<char> {
        self.rest = self.rest.trim_start();
        let found = self.rest.chars().next().filter(|&c| any_of.contains(c))?;
        self.rest = &self.rest[found.len_utf8()..];
        Some(found)
    }

    fn expected(&self, what: &str, help: &str) -> Diagnostic {
        let rest = self.rest.trim();
        let location = if rest.is_empty() { "at its end".into() } else { format!("before {}", quoted(rest)) };
        Diagnostic::new(format!("the formula needs {what} {location}"), help)
    }

    fn sum(&mut self, depth: usize) -> Result<Expression, Diagnostic> {
        let mut node = self.product(depth)?;
        while let Some(operator) = self.take("+-") {
            node = Expression::binary(operator, node, self.product(depth)?);
        }
        Ok(node)
    }

    fn product(&mut self, depth: usize) -> Result<Expression, Diagnostic> {
        let mut node = self.power(depth)?;
        while let Some(operator) = self.take("*/") {
            node = Expression::binary(operator, node, self.power(depth)?);
        }
        Ok(node)
    }

    fn power(&mut self, depth: usize) -> Result<Expression, Diagnostic> {
        if depth > MAX_DEPTH {
            return Err(Diagnostic::new(
                format!("the formula nests more than {MAX_DEPTH} deep"),
                "simplify it",
            ));
        }
        if let Some(sign) = self.take("+-") {
            return Ok(Expression::binary(sign, Expression::Number(0.0), self.power(depth + 1)?));
        }
        let base = self.operand(depth + 1)?;
        Ok(if self.take("^").is_some() {
            Expression::binary('^', base, self.power(depth + 1)?)
        } else {
            base
        })
    }

    fn ended_by(&mut self, end: &str, depth: usize) -> Result<Expression, Diagnostic> {
        let node = self.sum(depth)?;
        let help = "write products with `*`, and match the brackets";
        self.take(end).map(|_| node).ok_or_else(|| self.expected(&format!("`{end}`"), help))
    }

    fn operand(&mut self, depth: usize) -> Result<Expression, Diagnostic> {
        if self.take("(").is_some() {
            return self.ended_by(")", depth);
        }
        if let Some((number, rest)) = split_number(self.rest) {
            self.rest = rest;
            return Ok(Expression::Number(number));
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
            "r" => Expression::Distance,
            "pi" | "π" => Expression::Number(std::f64::consts::PI),
            _ => Expression::Parameter(
                self.parameters.iter().position(|known| known == name).unwrap_or_else(|| {
                    self.parameters.push(name.into());
                    self.parameters.len() - 1
                }),
            ),
        })
    }

    fn call(&mut self, name: &str, depth: usize) -> Result<Expression, Diagnostic> {
        if let "min" | "max" = name {
            let operator = if name == "min" { '<' } else { '>' };
            return Ok(Expression::binary(operator, self.ended_by(",", depth)?, self.ended_by(")", depth)?));
        }
        let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
            let names: Vec<_> = FUNCTIONS.iter().map(|(name, _)| *name).chain(["min", "max"]).collect();
            return Err(Diagnostic::new(
                format!("unknown function {}", quoted(name)),
                suggestion(name, &names),
            ));
        };
        Ok(Expression::Call(function, Box::new(self.ended_by(")", depth)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn precedence_follows_mathematical_convention() {
        for (text, value) in [
            ("-r^2", -9.0),
            ("2^r^2", 512.0),
            ("r**-1 * 6", 2.0),
            ("12 / r / 2 - 1 - 1", 0.0),
            ("1e1-r", 7.0),
            ("min(r, 2) + max(r, 2)", 5.0),
        ] {
            assert_eq!(Formula::parse(text).unwrap().evaluate(3.0, &[]).0, value, "{text}");
        }
    }

    #[test]
    fn derivatives_match_finite_differences() {
        let calls = FUNCTIONS.iter().map(|(name, _)| format!("{name}(a * r)"));
        for text in calls.chain(["(r - 2)^2 / r^a", "a^r", "max(r, 1 / r) * min(a, r^3)"].map(String::from)) {
            let formula = Formula::parse(&text).unwrap();
            let difference =
                (formula.evaluate(0.7 + 1e-6, &[1.3]).0 - formula.evaluate(0.7 - 1e-6, &[1.3]).0) / 2e-6;
            assert!((formula.evaluate(0.7, &[1.3]).1 - difference).abs() < 1e-7, "{text}");
        }
    }

    #[test]
    fn malformed_formulas_are_rejected() {
        let deep = format!("{}r{}", "(".repeat(40), ")".repeat(40));
        let signs = format!("{}r", "-".repeat(900));
        for text in ["", "2 r", "(r", "r)", "r +", "foo(r)", "min(r)", "exp(r, 1)", "r $ 2", &deep, &signs] {
            assert!(Formula::parse(text).is_err(), "{text}");
        }
    }
}
