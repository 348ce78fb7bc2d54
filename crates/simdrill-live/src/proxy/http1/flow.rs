//! One message on its way from one side to the other.

use super::framing::Framing;
use crate::proxy::inbox::{End, Inbox};
use crate::{inject::Pace, proxy::paced};
use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

#[derive(Debug)]
pub(super) struct Flow {
    unsent: BytesMut,
    framing: Framing,
    pace: Option<Pace>,
}

/// The side because of which a message did not arrive whole.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Cut {
    Sender,
    Receiver,
}

impl Flow {
    pub(super) fn new(head: BytesMut, framing: Framing) -> Self {
        Self {
            unsent: head,
            framing,
            pace: None,
        }
    }

    /// A body alone, which goes slowly. Cancelling it may lose bytes.
    pub(super) fn paced(framing: Framing, pace: Pace) -> Self {
        Self {
            pace: Some(pace),
            ..Self::new(BytesMut::new(), framing)
        }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.framing == Framing::DONE && self.unsent.is_empty()
    }

    /// Passes on the rest. It may be cancelled and called again.
    pub(super) async fn run(
        &mut self,
        from: &mut Inbox<impl AsyncRead + Unpin>,
        to: &mut (impl AsyncWrite + Unpin),
    ) -> Result<(), Cut> {
        loop {
            let taken = self.framing.advance(&from.bytes).map_err(|_| Cut::Sender)?;
            self.unsent.unsplit(from.bytes.split_to(taken));
            let sent = match &mut self.pace {
                Some(pace) => paced::write(&mut self.unsent, to, pace).await,
                None => to.write_all_buf(&mut self.unsent).await,
            };
            sent.and(to.flush().await).map_err(|_| Cut::Receiver)?;
            // Letting go of the inbox's buffer allows it to be used again.
            self.unsent = BytesMut::new();
            if self.framing == Framing::DONE {
                return Ok(());
            }
            if taken == 0 && !from.fill().await {
                let is_end = self.framing == Framing::UntilClose && from.end != Some(End::Broken);
                return is_end.then_some(()).ok_or(Cut::Sender);
            }
        }
    }
}

/// Carries one direction of an upgraded connection, such as a WebSocket, and then its close.
pub(super) async fn tunnel(
    from: &mut Inbox<impl AsyncRead + Unpin>,
    to: &mut (impl AsyncWrite + Unpin),
) -> Result<(), Cut> {
    let mut flow = Flow::new(BytesMut::new(), Framing::UntilClose);
    flow.run(from, to).await?;
    to.shutdown().await.map_err(|_| Cut::Receiver)
}
