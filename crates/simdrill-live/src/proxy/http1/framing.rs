//! Where a body ends, by section 6 of RFC 9112. It does no I/O, and changes no byte.

use http::HeaderMap;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};

const LINE_BYTES_MAX: usize = 16 << 10;

/// What comes next in a body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Framing {
    /// This many bytes, and then the end.
    Length(u64),
    UntilClose,
    ChunkSize,
    ChunkData(u64),
    ChunkEnd,
    Trailer,
}

/// Two readers could disagree on where the message ends, so it is not passed on.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Ambiguous;

impl Framing {
    pub(super) const DONE: Self = Self::Length(0);

    pub(super) fn of_request(fields: &HeaderMap) -> Result<Self, Ambiguous> {
        match Self::declared(fields)? {
            Some(Self::UntilClose) => Err(Ambiguous),
            Some(Self::ChunkSize) if fields.contains_key(CONTENT_LENGTH) => Err(Ambiguous),
            declared => Ok(declared.unwrap_or(Self::DONE)),
        }
    }

    /// For a reply whose status and request allow it a body.
    pub(super) fn of_reply(fields: &HeaderMap) -> Result<Self, Ambiguous> {
        Ok(Self::declared(fields)?.unwrap_or(Self::UntilClose))
    }

    /// How many of `bytes` belong to the body. A line counts only once it is whole.
    pub(super) fn advance(&mut self, bytes: &[u8]) -> Result<usize, Ambiguous> {
        let mut taken = 0;
        loop {
            match self.step(&bytes[taken..]) {
                Ok(more @ 1..) => taken += more,
                // What came before a mistake is passed on, and the next call finds it again.
                Err(mistake) if taken == 0 => return Err(mistake),
                _ => return Ok(taken),
            }
        }
    }

    fn step(&mut self, bytes: &[u8]) -> Result<usize, Ambiguous> {
        match self {
            Self::UntilClose => return Ok(bytes.len()),
            Self::Length(left) | Self::ChunkData(left) => {
                let taken = (*left).min(bytes.len() as u64);
                *left -= taken;
                if *self == Self::ChunkData(0) {
                    *self = Self::ChunkEnd;
                }
                return Ok(taken as usize);
            }
            Self::ChunkSize | Self::ChunkEnd | Self::Trailer => {}
        }
        let window = &bytes[..bytes.len().min(LINE_BYTES_MAX)];
        let Some(end) = window.iter().position(|byte| *byte == b'\n') else {
            return (window.len() < LINE_BYTES_MAX)
                .then_some(0)
                .ok_or(Ambiguous);
        };
        let line = &bytes[..=end];
        *self = match (*self, line.strip_suffix(b"\r\n").ok_or(Ambiguous)?) {
            (Self::ChunkSize, [_, ..]) => match httparse::parse_chunk_size(line) {
                Ok(httparse::Status::Complete((_, 0))) => Self::Trailer,
                Ok(httparse::Status::Complete((_, size))) => Self::ChunkData(size),
                _ => return Err(Ambiguous),
            },
            (Self::ChunkEnd, []) => Self::ChunkSize,
            (Self::Trailer, []) => Self::DONE,
            (Self::Trailer, _) => Self::Trailer,
            _ => return Err(Ambiguous),
        };
        Ok(line.len())
    }

    fn declared(fields: &HeaderMap) -> Result<Option<Self>, Ambiguous> {
        let items = |name| {
            (fields.get_all(name).into_iter())
                .flat_map(|value| value.as_bytes().split(|byte| *byte == b','))
                .map(<[u8]>::trim_ascii)
        };
        if let Some(last) = items(TRANSFER_ENCODING).next_back() {
            return Ok(Some(match last.eq_ignore_ascii_case(b"chunked") {
                true => Self::ChunkSize,
                false => Self::UntilClose,
            }));
        }
        let mut lengths = items(CONTENT_LENGTH);
        let Some(first) = lengths.next() else {
            return Ok(None);
        };
        let is_plain = first.iter().all(u8::is_ascii_digit) && lengths.all(|other| other == first);
        let length = str::from_utf8(first).ok().filter(|_| is_plain);
        let length = length.and_then(|digits| digits.parse().ok());
        Ok(Some(Self::Length(length.ok_or(Ambiguous)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunked_body_ends_at_the_same_byte_however_it_arrives() {
        let body = "5;a=b\r\n0\r\n\r\n\r\nA\r\n0123456789\r\n0\r\nsum: 1\r\n\r\n";
        let stream = format!("{body}GET / HTTP/1.1\r\n\r\n").into_bytes();
        for piece in 1..=stream.len() {
            let (mut framing, mut taken) = (Framing::ChunkSize, 0);
            for arrived in (0..stream.len()).step_by(piece).chain([stream.len()]) {
                taken += framing.advance(&stream[taken..arrived]).unwrap();
            }
            assert_eq!((framing, taken), (Framing::DONE, body.len()), "{piece}");
        }
    }

    #[test]
    fn chunks_that_readers_could_take_differently_never_end() {
        let endless = format!("1;{}", "a".repeat(LINE_BYTES_MAX));
        for body in [
            "\r\n\r\n",
            "1\na\n0\n\n",
            "1;a\nb\r\nc\r\n0\r\n\r\n",
            "1\r\nab\r\n0\r\n\r\n",
            "10000000000000000\r\n\r\n",
            &endless,
        ] {
            let (mut framing, bytes) = (Framing::ChunkSize, body.as_bytes());
            let taken = framing.advance(bytes).unwrap_or(0);
            assert_eq!(framing.advance(&bytes[taken..]), Err(Ambiguous), "{body}");
        }
    }
}
