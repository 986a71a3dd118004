//! The hash by which CRFsuite looks names up: Bob Jenkins's lookup3, with the seed 0.

const BLOCK: usize = 12;

/// Adds up to three words. A short block is padded with zeros.
fn absorb(state: &mut [u32; 3], block: &[u8]) {
    let mut padded = [0; BLOCK];
    padded[..block.len()].copy_from_slice(block);
    for (word, bytes) in state.iter_mut().zip(padded.as_chunks().0) {
        *word = word.wrapping_add(u32::from_le_bytes(*bytes));
    }
}

/// `key` is not empty, since it ends with a NUL.
pub(super) fn lookup3(key: &[u8]) -> u32 {
    let mut state = [0xdead_beef_u32.wrapping_add(key.len() as u32); 3];
    let (blocks, last) = key.split_at(key.len().saturating_sub(1) / BLOCK * BLOCK);
    for block in blocks.chunks(BLOCK) {
        absorb(&mut state, block);
        for (round, bits) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
            let [word, next, previous] = [0, 1, 2].map(|step| (round + step) % 3);
            state[word] =
                state[word].wrapping_sub(state[previous]) ^ state[previous].rotate_left(bits);
            state[previous] = state[previous].wrapping_add(state[next]);
        }
    }
    absorb(&mut state, last);
    for (round, bits) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (word, previous) = ((round + 2) % 3, state[(round + 1) % 3]);
        state[word] = (state[word] ^ previous).wrapping_sub(previous.rotate_left(bits));
    }
    state[2]
}
