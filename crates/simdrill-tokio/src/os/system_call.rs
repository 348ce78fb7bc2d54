//! Defines C functions that a node's process answers.

/// Like `interpose!`, for blocks that give `Option<Result<_, Errno>>` and may use `?` on options.
/// The simulator's own calls pass through, and a node's thread may be pre-empted after one.
macro_rules! system_calls {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {
        $crate::os::interposing::interpose! {
            extern "C";
            $(fn $name($($argument: $type),*) -> $result {
                $crate::os::interposing::unless_simulator(|| $body).map(|result| {
                    $crate::os::waiting::preempt();
                    $crate::os::errno::answer::<$result>(result)
                })
            })*
        }
    };
}
pub(crate) use system_calls;
