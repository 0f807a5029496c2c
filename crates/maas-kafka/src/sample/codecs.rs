//! Unpacks the records of a batch, up to a limit.

use std::io::Read;

use bytes::{Buf, Bytes};
use ruzstd::decoding::StreamingDecoder;

use super::Gap;
use super::batches::take;

/// Java's clients frame Snappy in chunks, after this and two version numbers. Others send one bare block.
const XERIAL: &[u8] = b"\x82SNAPPY\0";
const XERIAL_HEADER_BYTES: usize = 16;

/// What comes out, even of a batch that then fails, is taken off `bytes_left`.
pub(super) fn unpack(codec: i16, packed: &Bytes, bytes_left: &mut usize) -> Result<Bytes, Gap> {
    let (limit, mut plain) = (*bytes_left, Vec::new());
    let mut drain = |reader: &mut dyn Read| reader.take(limit as u64 + 1).read_to_end(&mut plain).ok().map(drop);
    let (name, outcome) = match codec {
        0 => return Ok(packed.clone()),
        1 => ("gzip", drain(&mut flate2::read::MultiGzDecoder::new(&packed[..]))),
        2 => ("Snappy", snappy(packed.clone(), limit, &mut plain)),
        3 => ("LZ4", drain(&mut lz4_flex::frame::FrameDecoder::new(&packed[..]))),
        4 => ("zstd", zstd(packed, drain)),
        _ => ("an unknown codec", None),
    };
    *bytes_left = limit.saturating_sub(plain.len());
    if plain.len() > limit { Err(Gap::Size) } else { outcome.map(|()| plain.into()).ok_or(Gap::Codec(name)) }
}

fn zstd(mut packed: &[u8], mut drain: impl FnMut(&mut dyn Read) -> Option<()>) -> Option<()> {
    // Every client writes a batch as one frame.
    drain(&mut StreamingDecoder::new(&mut packed).ok()?)?;
    packed.is_empty().then_some(())
}

/// Past the limit, `plain` is one byte longer than that.
fn snappy(mut packed: Bytes, limit: usize, plain: &mut Vec<u8>) -> Option<()> {
    let mut add = |block: &[u8]| {
        let start = plain.len();
        plain.resize(start.saturating_add(snap::raw::decompress_len(block).ok()?).min(limit + 1), 0);
        snap::raw::Decoder::new().decompress(block, &mut plain[start..]).ok().map(drop)
    };
    if !packed.starts_with(XERIAL) {
        return add(&packed);
    }
    take(&mut packed, XERIAL_HEADER_BYTES)?;
    while !packed.is_empty() {
        let length = usize::try_from(packed.try_get_u32().ok()?).ok()?;
        add(&take(&mut packed, length)?)?;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    #[test]
    fn each_codec_is_read_within_the_limit_and_not_beyond() {
        let plain = vec![7; 10_000];
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
        gzip.write_all(&plain).and(lz4.write_all(&plain)).unwrap();
        let block = |bytes| snap::raw::Encoder::new().compress_vec(bytes).unwrap();
        let half = block(&plain[..5000]);
        let chunk = [&u32::try_from(half.len()).unwrap().to_be_bytes()[..], &half].concat();

        for (codec, packed) in [
            (1, gzip.finish().unwrap()),
            (2, block(&plain)),
            (2, [XERIAL, &[0; 8], &chunk, &chunk].concat()),
            (3, lz4.finish().unwrap()),
            (4, compress_to_vec(&plain[..], CompressionLevel::Fastest)),
        ] {
            let (packed, mut left) = (Bytes::from(packed), 15_000);
            assert_eq!(unpack(codec, &packed, &mut left), Ok(plain.clone().into()));
            assert_eq!((unpack(codec, &packed, &mut left), left), (Err(Gap::Size), 0));
            assert!(matches!(unpack(codec, &packed.slice(1..), &mut 15_000), Err(Gap::Codec(_))), "{codec}");
        }
    }
}
