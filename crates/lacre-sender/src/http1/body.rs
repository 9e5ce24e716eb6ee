//! A response's body: its start is kept, and the rest read only to free the connection.

use super::{Interruption, Wire};

/// How the end of a body is known.
#[derive(Clone, Copy)]
pub(super) enum Framing {
    Length(u64),
    Chunked,
    UntilClose,
}

/// `Ok` if the body ended and left the connection open. `kept` gets what came either way.
pub(super) async fn read(
    wire: &mut Wire<'_>,
    framing: Framing,
    kept: &mut Vec<u8>,
    keep: usize,
) -> Result<(), Interruption> {
    match framing {
        Framing::Length(length) => copy(wire, length, kept, keep).await,
        Framing::UntilClose => {
            copy(wire, keep as u64, kept, keep).await?;
            Err(Interruption::TooLong)
        }
        Framing::Chunked => loop {
            let Ok(httparse::Status::Complete((_, length))) =
                httparse::parse_chunk_size(wire.line().await?)
            else {
                return Err(Interruption::Malformed);
            };
            if length == 0 {
                // Trailers, up to a blank line.
                while !wire.line().await?.trim_ascii().is_empty() {}
                return Ok(());
            }
            copy(wire, length, kept, keep).await?;
            if !wire.line().await?.trim_ascii().is_empty() {
                return Err(Interruption::Malformed);
            }
        },
    }
}

async fn copy(
    wire: &mut Wire<'_>,
    mut length: u64,
    kept: &mut Vec<u8>,
    keep: usize,
) -> Result<(), Interruption> {
    while length > 0 {
        let bytes = wire.bytes(length).await?;
        length -= bytes.len() as u64;
        kept.extend_from_slice(&bytes[..bytes.len().min(keep - kept.len())]);
    }
    Ok(())
}
