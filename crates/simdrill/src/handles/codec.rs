//! Values to postcard bytes and back. A value that cannot make the trip fails the run.

use std::any::type_name;
use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::node::Node;
use super::skip_probe::skipped_field;
use crate::network::Message;
use crate::trace::FailureKind;
use crate::trace::recorder::payload_text;

impl Node {
    /// Makes `value` the payload of `message`.
    #[inline]
    pub(super) fn encode<T: Serialize + Debug>(
        &self,
        value: &T,
        message: &mut Message,
    ) -> Option<()> {
        if let Some(field) = skipped_field(value) {
            let cause = format!(
                "its field `{field}` was left out by `skip_serializing_if`, but postcard needs every field"
            );
            self.fail_codec(type_name::<T>(), &cause);
            return None;
        }
        message.bytes.clear();
        if let Err(error) = postcard::serialize_with_flavor(value, Append(&mut message.bytes)) {
            self.fail_codec(type_name::<T>(), &likely_cause(&error));
            return None;
        }
        if self.world().state.borrow().trace.is_on() {
            message.text = Some(payload_text(value, &message.bytes).into());
        }
        Some(())
    }

    /// Hands the payload to `then`. Returning it instead would copy a large value twice more.
    #[inline(always)]
    pub(super) fn decode<T: DeserializeOwned, U>(
        &self,
        message: &Message,
        then: impl FnOnce(T) -> U,
        if_failed: impl FnOnce() -> U,
    ) -> U {
        let mut source = postcard::Deserializer::from_bytes(&message.bytes);
        match T::deserialize(&mut source) {
            Ok(value) => match source.finalize().map_or(0, <[u8]>::len) {
                0 => return then(value),
                rest => self.fail_codec(
                    type_name::<T>(),
                    &format!("{rest} trailing bytes; {MISMATCH}"),
                ),
            },
            // By reference: moving it out splits the value's copy at its first byte, which stalls.
            Err(ref error) => self.fail_codec(type_name::<T>(), &likely_cause(error)),
        }
        if_failed()
    }

    #[cold]
    fn fail_codec(&self, name: &str, cause: &str) {
        self.world().state.borrow_mut().fail(
            FailureKind::Codec,
            name,
            format!("`{name}` cannot cross the network: {cause}"),
        );
    }
}

const MISMATCH: &str =
    "likely two types share one NAME, or `Serialize` and `Deserialize` disagree on a field";

#[cold]
#[inline(never)]
fn likely_cause(error: &postcard::Error) -> String {
    match error {
        postcard::Error::SerializeSeqLengthUnknown => {
            "postcard needs each length up front; likely a field has `#[serde(flatten)]`".to_owned()
        }
        postcard::Error::WontImplement => {
            "postcard does not describe its data; likely an enum is `untagged` or has a `tag`, \
             or a field has `flatten` or is a JSON value"
                .to_owned()
        }
        postcard::Error::SerdeSerCustom => "its `Serialize` returned an error".to_owned(),
        other => format!("{other}; {MISMATCH}"),
    }
}

/// Writes into a reused buffer, whole slices at a time.
struct Append<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            // Most numbers and lengths take a byte or two, which is not worth a call to `memcpy`.
            [byte] => self.0.push(byte),
            [low, high] => self.0.extend_from_slice(&[low, high]),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
