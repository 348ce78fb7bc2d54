//! What a helper does before `main`, while the test has touched nothing.

use super::{hashers, server, statics};

// SAFETY: the loader calls each function in this section once, before `main`.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = prepare;

extern "C" fn prepare() {
    if let Some(briefing) = server::briefing() {
        // SAFETY: the variables come from the test's process, which is the same executable.
        unsafe {
            hashers::fix_shared_keys(&briefing.variables);
            statics::note_as_loaded(&briefing.variables);
        }
    }
}
