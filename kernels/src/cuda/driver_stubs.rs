//! Stubs for the driver functions that `cust` refers to and Meniscus never calls.
//!
//! Microsoft's linker needs each to be defined before it discards the code that refers to it. To find missing
//! ones on Linux, run `cargo rustc --bin meniscus -- -C link-arg=-Wl,--no-gc-sections`. To call one of them,
//! move it to `driver.rs`.

use cust::sys::CUresult;

macro_rules! refuse {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> CUresult {
            CUresult::CUDA_ERROR_NOT_SUPPORTED
        }
    )*};
}

refuse! {
    cuArray3DCreate_v2 cuArray3DGetDescriptor_v2 cuArrayDestroy cuCtxCreate_v2 cuCtxDestroy_v2
    cuCtxGetApiVersion cuCtxGetCacheConfig cuCtxGetCurrent cuCtxGetDevice cuCtxGetFlags cuCtxGetLimit
    cuCtxGetSharedMemConfig cuCtxGetStreamPriorityRange cuCtxPopCurrent_v2 cuCtxSetCacheConfig cuCtxSetLimit
    cuCtxSetSharedMemConfig cuCtxSynchronize cuDevicePrimaryCtxReset_v2 cuDevicePrimaryCtxSetFlags_v2
    cuEventQuery cuEventSynchronize cuFuncSetCacheConfig cuFuncSetSharedMemConfig
    cuMemcpyHtoD_v2 cuModuleLoadData cuOccupancyAvailableDynamicSMemPerBlock
    cuOccupancyMaxPotentialBlockSize cuStreamGetFlags cuStreamGetPriority cuSurfObjectCreate
    cuSurfObjectDestroy cuSurfObjectGetResourceDesc cuTexObjectCreate cuTexObjectDestroy
    cuTexObjectGetResourceDesc
}
