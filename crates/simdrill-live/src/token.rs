//! The secret that the admin routes require.
//!
//! It has no `Display`, its `Debug` hides it, and no error about it quotes it.

use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use std::fmt;
use subtle::ConstantTimeEq;

/// The bearer token that an injector and its drill runner share.
#[derive(Clone)]
pub struct Token(String);

/// Why there is no usable token.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    /// The environment variable with this name holds nothing.
    #[error("{0} is not set in the environment; put the injector's admin token in it")]
    Unset(String),
    /// The secret cannot travel in an `Authorization` header.
    #[error("the admin token must be visible ASCII characters, with no spaces")]
    Malformed,
}

impl Token {
    /// The environment variable that holds the token unless another is named.
    pub const VARIABLE: &str = "SIMDRILL_TOKEN";

    /// Takes `secret` without the white space around it, which a secret read from a file often has.
    pub fn new(secret: &str) -> Result<Self, TokenError> {
        let secret = secret.trim();
        if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(TokenError::Malformed);
        }
        Ok(Self(secret.to_owned()))
    }

    /// Reads the token from an environment variable.
    pub fn from_env(variable: &str) -> Result<Self, TokenError> {
        // Someone may put the token itself here, so a name that is not one is never quoted.
        let is_name = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
        let secret = std::env::vars_os()
            .find(|(name, _)| name == variable)
            .map(|(_, secret)| secret);
        match secret {
            Some(secret) if !secret.is_empty() => Self::new(&secret.to_string_lossy()),
            _ if variable.bytes().all(is_name) => Err(TokenError::Unset(variable.to_owned())),
            _ => Err(TokenError::Unset("the named variable".to_owned())),
        }
    }

    /// Whether `headers` carry this token. The time taken depends only on the lengths.
    pub(crate) fn authorizes(&self, headers: &HeaderMap) -> bool {
        let credentials = headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        credentials.is_some_and(|(scheme, offered)| {
            scheme.eq_ignore_ascii_case("bearer")
                && bool::from(offered.trim().as_bytes().ct_eq(self.0.as_bytes()))
        })
    }

    pub(crate) fn header(&self) -> HeaderValue {
        let mut value =
            HeaderValue::try_from(format!("Bearer {}", self.0)).expect("a token is visible ASCII");
        value.set_sensitive(true);
        value
    }

    pub(crate) fn secret(&self) -> &str {
        &self.0
    }

    /// Removes the token from a target's reply, since some servers echo a request's headers.
    pub(crate) fn redact(&self, text: &str) -> String {
        text.replace(&self.0, "[token]")
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Token(..)")
    }
}
