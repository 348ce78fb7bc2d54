//! The heads of requests and replies: their bytes as they came, and what the proxy needs of them.

use super::framing::Framing;
use crate::inject::Outcome;
use crate::proxy::gate::{FIELDS_MAX, FORWARDED_FOR, Gate, HEAD_BYTES_MAX};
use crate::proxy::inbox::Inbox;
use bytes::{Buf, Bytes, BytesMut};
use http::header::{CONNECTION, EXPECT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode};
use httparse::{EMPTY_HEADER, Header, ParserConfig, Status};
use tokio::io::AsyncRead;

#[derive(Debug)]
pub(super) struct RequestHead {
    /// With the upstream's path and the caller's address put in.
    pub(super) forwarded: BytesMut,
    pub(super) method: Method,
    pub(super) path: String,
    pub(super) fields: HeaderMap,
    pub(super) framing: Framing,
    /// Whether the connection can go on after a reply that the proxy makes up.
    pub(super) keeps_connection: bool,
}

#[derive(Debug)]
pub(super) struct ReplyHead {
    pub(super) bytes: BytesMut,
    pub(super) kind: Kind,
    pub(super) outcome: Outcome,
    pub(super) framing: Framing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Another reply follows, as after 100 and 103.
    Interim,
    Final,
    /// What follows is no longer HTTP.
    Tunnel,
}

#[derive(Debug)]
pub(super) enum Unread {
    Closed,
    Refused(StatusCode, &'static str),
}

const MALFORMED: Unread = Unread::Refused(StatusCode::BAD_REQUEST, "the message is not HTTP/1");
const AMBIGUOUS: Unread = Unread::Refused(StatusCode::BAD_REQUEST, "the length is ambiguous");
const NO_PATH: Unread = Unread::Refused(StatusCode::BAD_REQUEST, "the request needs a path");
const TOO_LARGE: Unread = Unread::Refused(
    StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
    "a head may have 1 MiB and 2,000 fields",
);

impl RequestHead {
    pub(super) async fn read(
        inbox: &mut Inbox<impl AsyncRead + Unpin>,
        gate: &Gate,
    ) -> Result<Self, Unread> {
        let (bytes, mut slots) = take_head(inbox).await?;
        // The first line is split here, since httparse takes only a target that is UTF-8.
        let line = (bytes.split_inclusive(|byte| *byte == b'\n').next()).ok_or(MALFORMED)?;
        let mut words = (line.split(u8::is_ascii_whitespace)).filter(|word| !word.is_empty());
        let [Some(method), Some(target), Some(version), None] = [(); 4].map(|()| words.next())
        else {
            return Err(MALFORMED);
        };
        let Ok(Status::Complete((_, parsed))) =
            httparse::parse_headers(&bytes[line.len()..], &mut slots)
        else {
            return Err(MALFORMED);
        };
        let fields = fields_of(parsed)?;
        let framing = Framing::of_request(&fields).map_err(|_| AMBIGUOUS)?;
        let is_old = match version {
            b"HTTP/1.1" => false,
            b"HTTP/1.0" if framing == Framing::ChunkSize => return Err(AMBIGUOUS),
            b"HTTP/1.0" => true,
            _ => return Err(MALFORMED),
        };
        let prefix = gate.upstream.url.prefix();
        if !prefix.is_empty() && !target.starts_with(b"/") {
            return Err(NO_PATH);
        }

        let offset = |part: &[u8]| part.as_ptr().addr() - bytes.as_ptr().addr();
        let list = (parsed.iter()).rfind(|field| field.name.eq_ignore_ascii_case(FORWARDED_FOR));
        let (at, address) = match list.filter(|list| !list.value.is_empty()) {
            // Some servers read only one line of a field, so a second could hide the real client.
            Some(list) => (
                offset(list.value) + list.value.len(),
                format!(", {}", gate.peer),
            ),
            None => (
                last_line(&bytes),
                format!("{FORWARDED_FOR}: {}\r\n", gate.peer),
            ),
        };
        let mut forwarded = BytesMut::new();
        forwarded.reserve(bytes.len() + prefix.len() + address.len());
        for part in [
            &bytes[..offset(target)],
            prefix.as_bytes(),
            &bytes[offset(target)..at],
            address.as_bytes(),
            &bytes[at..],
        ] {
            forwarded.extend_from_slice(part);
        }
        let asks_to_close = (fields.get_all(CONNECTION).iter())
            .flat_map(|options| options.to_str().unwrap_or_default().split(','))
            .any(|option| option.trim().eq_ignore_ascii_case("close"));
        Ok(Self {
            forwarded,
            method: Method::from_bytes(method).map_err(|_| MALFORMED)?,
            path: path_of(target),
            // A caller that expects a 100 may or may not send its body without one.
            keeps_connection: !(is_old || asks_to_close || fields.contains_key(EXPECT)),
            fields,
            framing,
        })
    }
}

impl ReplyHead {
    pub(super) async fn read(
        inbox: &mut Inbox<impl AsyncRead + Unpin>,
        method: &Method,
    ) -> Result<Self, Unread> {
        let (bytes, mut slots) = take_head(inbox).await?;
        let mut reply = httparse::Response::new(&mut slots);
        ParserConfig::default()
            .allow_spaces_after_header_name_in_responses(true)
            .allow_multiple_spaces_in_response_status_delimiters(true)
            .ignore_invalid_headers_in_responses(true)
            .parse_response(&mut reply, &bytes)
            .map_err(|_| MALFORMED)?;
        let status = (reply.code.and_then(|code| code.try_into().ok())).ok_or(MALFORMED)?;
        let fields = fields_of(reply.headers)?;
        let kind = match StatusCode::as_u16(&status) {
            101 => Kind::Tunnel,
            100..200 => Kind::Interim,
            200..300 if method == Method::CONNECT => Kind::Tunnel,
            _ => Kind::Final,
        };
        let has_body =
            kind == Kind::Final && method != Method::HEAD && !matches!(status.as_u16(), 204 | 304);
        Ok(Self {
            kind,
            outcome: Outcome::of_head(status, &fields),
            framing: match has_body {
                true => Framing::of_reply(&fields).map_err(|_| AMBIGUOUS)?,
                false => Framing::DONE,
            },
            bytes,
        })
    }

    /// Tells the caller to send no more on this connection.
    pub(super) fn close_connection(&mut self) {
        let end = self.bytes.split_off(last_line(&self.bytes));
        self.bytes.extend_from_slice(b"connection: close\r\n");
        self.bytes.extend_from_slice(&end);
    }
}

/// The bytes of a reply that the proxy made up.
pub(super) fn encode(reply: &Response<Bytes>, method: &Method, keeps_connection: bool) -> Vec<u8> {
    let status = reply.status();
    let reason = status.canonical_reason().unwrap_or_default();
    let mut bytes = format!("HTTP/1.1 {} {reason}\r\n", status.as_u16()).into_bytes();
    for (name, value) in reply.headers() {
        bytes.extend([name.as_ref(), b": ".as_slice(), value.as_ref(), b"\r\n"].concat());
    }
    if !keeps_connection {
        bytes.extend(b"connection: close\r\n");
    }
    bytes.extend(format!("content-length: {}\r\n\r\n", reply.body().len()).bytes());
    if method != Method::HEAD {
        bytes.extend(reply.body());
    }
    bytes
}

/// Takes the lines up to an empty one, and makes room for their fields.
async fn take_head<'a>(
    inbox: &mut Inbox<impl AsyncRead + Unpin>,
) -> Result<(BytesMut, Vec<Header<'a>>), Unread> {
    let (mut scanned, mut lines) = (0, 0);
    loop {
        if scanned == 0 {
            let blank = inbox.bytes.len() - inbox.bytes.trim_ascii_start().len();
            inbox.bytes.advance(blank);
            // A TLS handshake, for one, would wait for a reply and never send an empty line.
            if (inbox.bytes.first()).is_some_and(|first| !first.is_ascii_graphic()) {
                return Err(MALFORMED);
            }
        }
        let bytes = &inbox.bytes[..inbox.bytes.len().min(HEAD_BYTES_MAX)];
        for index in (scanned..bytes.len()).filter(|index| bytes[*index] == b'\n') {
            if matches!(bytes[..index], [.., b'\n'] | [.., b'\n', b'\r']) {
                return Ok((inbox.bytes.split_to(index + 1), vec![EMPTY_HEADER; lines]));
            }
            lines += 1;
            if lines > FIELDS_MAX + 1 {
                return Err(TOO_LARGE);
            }
        }
        scanned = bytes.len();
        if scanned == HEAD_BYTES_MAX {
            return Err(TOO_LARGE);
        }
        if !inbox.fill().await {
            return Err(Unread::Closed);
        }
    }
}

/// A target may be a whole URL, and need not be valid in any way.
fn path_of(target: &[u8]) -> String {
    let place = target
        .split(|byte| *byte == b'?')
        .next()
        .unwrap_or_default();
    let slashes_before = if place.starts_with(b"/") { 0 } else { 2 };
    let mut slashes = (0..place.len()).filter(|at| place[*at] == b'/');
    let path = slashes
        .nth(slashes_before)
        .map_or(&b"/"[..], |at| &place[at..]);
    String::from_utf8_lossy(path).into_owned()
}

/// Where the empty line that ends a head begins.
fn last_line(head: &[u8]) -> usize {
    head.len() - if head.ends_with(b"\r\n") { 2 } else { 1 }
}

fn fields_of(parsed: &[Header<'_>]) -> Result<HeaderMap, Unread> {
    let field = |field: &Header<'_>| {
        let name = HeaderName::from_bytes(field.name.as_bytes()).ok()?;
        Some((name, HeaderValue::from_bytes(field.value).ok()?))
    };
    let fields: Option<HeaderMap> = parsed.iter().map(field).collect();
    fields.ok_or(MALFORMED)
}
