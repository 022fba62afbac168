//! Checks a synthetic load, whose every result the host knows beforehand.

use super::{Fault, Verdict};
use crate::{
    Result,
    backend::Job,
    kernel::synthetic::{KnownAnswer, Words},
};

/// Checks what the last of `runs` runs since the reset left behind.
pub async fn check_known(job: &mut Job, answer: &KnownAnswer, runs: u32) -> Result<Verdict> {
    job.run_once(&answer.summaries).await?;
    let mut verdict = Verdict::default();
    for &tensor in &answer.results {
        let held = job.read(tensor, 0..job.tensors[tensor].bytes()).await?;
        (verdict.fault, verdict.subnormals) = match &answer.words {
            Words::Fixed(word) => (mismatch(&held, &**word), None),
            Words::Downloaded(word) => (mismatch(&job.downloaded, &**word), None),
            Words::CountOfRuns => (mismatch(&held, &|_| runs.wrapping_sub(1)), None),
            Words::Subnormal { flushed, .. } if mismatch(&held, &**flushed).is_none() => (None, Some("flushed")),
            Words::Subnormal { kept, .. } => (mismatch(&held, &**kept), Some("kept")),
        };
        if verdict.fault.is_some() {
            return Ok(verdict);
        }
    }
    Ok(Verdict { error: Some(0.0), ..verdict })
}

fn mismatch(bytes: &[u8], expected: &dyn Fn(u32) -> u32) -> Option<Fault> {
    let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    let mut wrong = words.zip(0..).filter(|&(got, index)| got != expected(index));
    let (got, index) = wrong.next()?;
    Some(Fault::Words { wrong: 1 + wrong.count(), total: bytes.len() / 4, index, expected: expected(index), got })
}

#[cfg(test)]
mod tests {
    use super::mismatch;

    #[test]
    fn one_wrong_word_is_found() {
        let mut words: Vec<u32> = (0..1000).collect();
        assert_eq!(mismatch(bytemuck::cast_slice(&words), &|index| index), None);
        words[777] += 1;
        let fault = mismatch(bytemuck::cast_slice(&words), &|index| index).unwrap().to_string();
        assert!(fault.starts_with("1 of 1000") && fault.contains("result 777"), "{fault}");
    }
}
