//! The engine's handle to a GPU of any maker, through wgpu.

use std::sync::Arc;

use meniscus_kernels::portable::WgpuContext;
use serde_json::{Value, json};

use crate::base::diagnostic::Diagnostic;

#[derive(Clone, Debug)]
pub struct WgpuDevice {
    pub(crate) context: Arc<WgpuContext>,
    pub(crate) is_profiled: bool,
}

impl From<Arc<WgpuContext>> for WgpuDevice {
    fn from(context: Arc<WgpuContext>) -> Self {
        Self { context, is_profiled: false }
    }
}

impl WgpuDevice {
    /// The `given` device if it still works, or else the fastest one. A software adapter needs `allows_software`.
    pub(crate) fn open(given: Option<&Self>, allows_software: bool) -> Result<Self, Diagnostic> {
        let suits =
            |own: &&Self| own.context.first_error().is_none() && (allows_software || !own.is_software());
        match given.filter(suits) {
            Some(own) => Ok(own.clone()),
            None => WgpuContext::shared(allows_software)
                .map(Self::from)
                .map_err(|error| Diagnostic::new(error.to_string(), error.remedy())),
        }
    }

    /// The adapter and its driver, as `meniscus doctor` reports them.
    pub(crate) fn describe(&self) -> Value {
        let info = self.context.adapter.get_info();
        json!({
            "adapter": info.name,
            "api": info.backend.to_str(),
            "driver": format!("{} {}", info.driver, info.driver_info).trim(),
            "software": self.is_software(),
            "largest_buffer_bytes": self.context.max_buffer_size(),
        })
    }

    /// Times every shader of the back ends that are made from now on.
    pub(crate) fn profile(&mut self) {
        self.is_profiled = true;
    }

    pub(crate) fn name(&self) -> &str {
        self.context.name()
    }

    pub(crate) fn is_software(&self) -> bool {
        self.context.is_software()
    }

    pub(crate) fn max_buffer_bytes(&self) -> f64 {
        self.context.max_buffer_size() as f64
    }
}
