//! The PTX files that are embedded in the program.

use std::hash::{Hash, Hasher};

/// The kernels of one CUDA source file.
#[derive(Clone, Copy)]
pub(crate) struct Ptx {
    pub name: &'static str,
    pub text: &'static str,
}

/// The [`Ptx`] of the file with this name in `kernels/ptx/`.
macro_rules! ptx {
    ($name:literal) => {
        $crate::cuda::ptx::Ptx {
            name: $name,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/ptx/", $name, ".ptx")),
        }
    };
}
pub(crate) use ptx;

impl Ptx {
    /// The text without the other kernels. The driver compiles all that it is given, which for a whole file
    /// takes seconds.
    pub(crate) fn only(self, kernel: &str) -> String {
        let mut is_kept = true;
        let lines = self.text.split_inclusive('\n').filter(|line| {
            if let Some(entry) = line.strip_prefix(".visible .entry ") {
                is_kept = entry.split('(').next() == Some(kernel);
            } else if line.starts_with(".func") {
                is_kept = true;
            }
            is_kept
        });
        lines.collect()
    }
}

impl PartialEq for Ptx {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Ptx {}

impl Hash for Ptx {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_kernel_is_compiled_alone_with_the_functions_that_it_calls() {
        let text = ptx!("md_uniform").only("step");
        assert_eq!(text.matches(".entry ").count(), 1);
        assert!(text.contains(".entry step(") && text.contains(".target sm_70"));
        assert_eq!(text.matches("\n.func").count(), ptx!("md_uniform").text.matches("\n.func").count());
        assert_eq!(text.matches('{').count(), text.matches('}').count());
    }
}
