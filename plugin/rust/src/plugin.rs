//! What a plugin says of itself, and the entry point that says it.

use crate::call::c_string;
use crate::trampoline::lasting;
use crate::{Context, Lookup, Outcome};
use docc_plugin_abi as abi;

#[derive(Clone, Copy)]
pub struct Plugin {
    pub name: &'static str,
    pub version: &'static str,
    pub description: &'static str,
    /// Called once, before flags are parsed.
    pub register: fn(&mut Context) -> Outcome,
    /// Called for each function that a translation unit defines.
    pub lookup: fn(&mut Lookup) -> Outcome,
    /// The LLVM whose C API the plugin calls, if it does. Loading fails if docc's is another.
    pub llvm_major: Option<u32>,
}

/// What `register_docc_plugin` returns.
#[repr(transparent)]
pub struct Descriptor(abi::Plugin);

impl Plugin {
    /// One that registers nothing and replaces nothing.
    pub const fn new(name: &'static str, version: &'static str, description: &'static str) -> Self {
        Plugin {
            name,
            version,
            description,
            register: |_| Ok(()),
            lookup: |_| Ok(()),
            llvm_major: None,
        }
    }

    pub fn descriptor(self) -> Descriptor {
        let leak = |text| c_string(text).into_raw().cast_const();
        Descriptor(abi::Plugin {
            abi_version: abi::ABI_VERSION,
            llvm_major: self.llvm_major.unwrap_or(0),
            name: leak(self.name),
            version: leak(self.version),
            description: leak(self.description),
            register_plugin_callback: lasting(move |call| (self.register)(&mut Context::new(call))),
            sdfg_lookup: lasting(move |call| (self.lookup)(&mut Lookup::new(call))),
            reserved: [0; 8],
        })
    }
}

/// Defines `register_docc_plugin`. The [`Plugin`] is a constant, so that making it cannot panic.
#[macro_export]
macro_rules! export_plugin {
    ($plugin:expr $(,)?) => {
        #[unsafe(no_mangle)]
        pub extern "C" fn register_docc_plugin() -> $crate::Descriptor {
            $crate::Plugin::descriptor(const { $plugin })
        }
    };
}
