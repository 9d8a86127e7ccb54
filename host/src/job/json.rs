//! JSON that producers and other versions of jobcell wrote.

/// Fields that a newer jobcell added, which are written back as they were read.
pub type UnknownFields = serde_json::Map<String, serde_json::Value>;

/// Names the cause where another language's spelling has got into `text`.
pub fn explain_json(error: serde_json::Error, text: &str) -> anyhow::Error {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let from_the_fault = line.get(error.column().saturating_sub(1)..).filter(|_| error.is_syntax()).unwrap_or_default();
    let starts_with = |words: &[&str]| words.iter().any(|word| from_the_fault.starts_with(word));
    if starts_with(&["NaN", "Infinity"]) {
        anyhow::anyhow!("{error}: JSON has no NaN or Infinity, so write null or a string")
    } else if starts_with(&["'", "None", "True", "False"]) {
        anyhow::anyhow!("{error}: JSON has double quotes, and null, true and false in lower case")
    } else {
        error.into()
    }
}
