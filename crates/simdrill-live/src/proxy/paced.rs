//! Writes bytes at the pace that a fault allows.

use crate::inject::Pace;
use bytes::BytesMut;
use std::io;
use tokio::io::{AsyncWrite, AsyncWriteExt};

pub(super) async fn write(
    bytes: &mut BytesMut,
    to: &mut (impl AsyncWrite + Unpin),
    pace: &mut Pace,
) -> io::Result<()> {
    while !bytes.is_empty() {
        let piece = bytes.split_to(bytes.len().min(pace.piece_bytes()));
        pace.pass(piece.len() as u64).await;
        to.write_all(&piece).await?;
    }
    Ok(())
}
