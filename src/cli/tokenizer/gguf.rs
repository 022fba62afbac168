//! The `tokenizer.json` that the vocabulary in a GGUF header stands for.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

/// GGUF's numbers for the types of token that are matched before anything is split.
const CONTROL: u64 = 3;
const USER_DEFINED: u64 = 4;

/// SentencePiece's mark for a space.
const SPACE: &str = "▁";

const CONTRACTIONS: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)";
const SPACES: &str = r"\s*[\r\n]+|\s+(?!\S)|\s+";

struct Vocabulary<'a> {
    keys: &'a Map<String, Value>,
    tokens: Vec<&'a str>,
}

/// The error says what cannot be built.
pub fn describe(keys: &Map<String, Value>) -> Result<Value, String> {
    let mut it = Vocabulary { keys, tokens: Vec::new() };
    it.tokens = it.list("tokens").map(|token| token.as_str().unwrap_or_default()).collect();
    let mut json = match it.get("model").as_str().filter(|_| !it.tokens.is_empty()) {
        Some("gpt2") => it.byte_pairs()?,
        Some("llama") => it.sentence_pieces(),
        Some("bert") => it.word_pieces(),
        Some(other) => return Err(format!("it is of the kind `{other}`, and wgbench builds gpt2, llama and bert")),
        None => return Err("its header has no vocabulary".to_owned()),
    };
    let added = it.list("token_type").zip(&it.tokens).zip(0u32..).filter_map(|((kind, token), id)| {
        let special = kind.as_u64().filter(|kind| [CONTROL, USER_DEFINED].contains(kind))? == CONTROL;
        Some(json!({"id": id, "content": token, "special": special, "normalized": false, "single_word": false,
            "lstrip": false, "rstrip": false}))
    });
    (json["version"], json["added_tokens"]) = ("1.0".into(), added.collect());
    Ok(json)
}

impl<'a> Vocabulary<'a> {
    fn get(&self, key: &str) -> &'a Value {
        self.keys.get(&format!("tokenizer.ggml.{key}")).unwrap_or(&Value::Null)
    }

    fn list(&self, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.get(key).as_array().into_iter().flatten()
    }

    /// The number and the text of the token that `key` names, or else of the `usual` one.
    fn token(&self, key: &str, usual: u64) -> Option<(u64, &'a str)> {
        let id = self.get(&format!("{key}_token_id")).as_u64().unwrap_or(usual);
        Some((id, self.tokens.get(id as usize)?))
    }

    fn numbered(&self, spelt: impl Fn(&str) -> String) -> Value {
        self.tokens.iter().zip(0u32..).map(|(token, id)| (spelt(token), id)).collect()
    }

    /// What puts the tokens `first` and `last` around a text.
    fn around(&self, first: Option<(u64, &str)>, last: Option<(u64, &str)>) -> Value {
        let piece = |token: Option<(u64, &str)>| token.map(|it| json!({"SpecialToken": {"id": it.1, "type_id": 0}}));
        let text = |id| Some(json!({"Sequence": {"id": id, "type_id": 0}}));
        let [single, pair] = [None, text("B")]
            .map(|second| [piece(first), text("A"), second, piece(last)].into_iter().flatten().collect::<Value>());
        let named = first.into_iter().chain(last).map(|(id, it)| (it, json!({"id": it, "ids": [id], "tokens": [it]})));
        json!({"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": named.collect::<Value>()})
    }

    fn with_start(&self, is_usual: bool) -> Value {
        self.around(self.token("bos", 1).filter(|_| self.get("add_bos_token").as_bool().unwrap_or(is_usual)), None)
    }

    /// Byte-level BPE. `pre` names the way in which a text is first split into words.
    fn byte_pairs(&self) -> Result<Value, String> {
        let bytes = |splits| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": splits});
        let split = |words: String| {
            let pattern = json!({"Regex": format!("{words}|{SPACES}")});
            vec![json!({"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": false}), bytes(false)]
        };
        let by_letters = |letters: &str, digits: &str| {
            split(format!(
                r"{CONTRACTIONS}|[^\r\n\p{{L}}\p{{N}}]?[{letters}]+|{digits}| ?[^\s{letters}\p{{N}}]+[\r\n]*"
            ))
        };
        let by_case = |ending: &str, digits: &str| {
            let (upper, lower) = (r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]");
            let word = |uppers, lowers| format!(r"[^\r\n\p{{L}}\p{{N}}]?{upper}{uppers}{lower}{lowers}{ending}");
            split(format!(r"{}|{}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*", word('*', '+'), word('+', '*')))
        };
        let pre = self.get("pre").as_str().unwrap_or("default");
        let steps = match pre {
            "gpt-2" | "phi-2" | "mpt" | "olmo" | "modern-bert" => vec![bytes(true)],
            "smollm" | "refact" | "starcoder" | "command-r" => {
                vec![json!({"type": "Digits", "individual_digits": true}), bytes(true)]
            }
            "llama-bpe" | "llama3" | "smaug-bpe" | "dbrx" => by_letters(r"\p{L}", r"\p{N}{1,3}"),
            "qwen2" | "deepseek-r1-qwen" => by_letters(r"\p{L}", r"\p{N}"),
            "qwen35" => by_letters(r"\p{L}\p{M}", r"\p{N}"),
            "tekken" => by_case("", r"\p{N}"),
            "gpt-4o" => by_case(&format!("{CONTRACTIONS}?"), r"\p{N}{1,3}"),
            _ => return Err(format!("it splits words as `{pre}` does, which wgbench does not know")),
        };
        let merges: Vec<_> = self.list("merges").filter_map(|merge| merge.as_str()?.split_once(' ')).collect();
        // These take a word that is a token as it is, and start a text with a token of their own.
        let is_like_llama3 = ["llama-bpe", "llama3", "tekken"].contains(&pre);
        Ok(json!({
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
            "model": {"type": "BPE", "vocab": self.numbered(str::to_owned), "merges": merges, "ignore_merges": is_like_llama3},
            "post_processor": self.with_start(is_like_llama3),
            "decoder": bytes(false),
        }))
    }

    /// SentencePiece's BPE, which joins the two neighbours that make the token of the highest score.
    fn sentence_pieces(&self) -> Value {
        let ids: HashMap<_, _> = self.tokens.iter().copied().zip(0usize..).collect();
        let mut merges = Vec::new();
        for (token, score) in self.tokens.iter().zip(self.list("scores").filter_map(Value::as_f64)) {
            let halves = token.char_indices().skip(1).map(|(at, _)| token.split_at(at));
            merges.extend(halves.filter(|(a, b)| ids.contains_key(a) && ids.contains_key(b)).map(|pair| (score, pair)));
        }
        // Among equal scores, the longest first half wins, so that a run of spaces grows from the left.
        merges.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.0.len().cmp(&a.1.0.len())));
        let replace = |from: &str, to: &str| json!({"type": "Replace", "pattern": {"String": from}, "content": to});
        let prefix = json!({"type": "Prepend", "prepend": SPACE});
        let prefix = Some(prefix).filter(|_| self.get("add_space_prefix") != false);
        let normalizers: Value = prefix.into_iter().chain([replace(" ", SPACE)]).collect();
        let merges: Vec<_> = merges.into_iter().map(|(_, pair)| pair).collect();
        json!({
            "normalizer": {"type": "Sequence", "normalizers": normalizers},
            "model": {"type": "BPE", "vocab": self.numbered(str::to_owned), "merges": merges, "byte_fallback": true,
                "unk_token": self.token("unknown", 0).map(|it| it.1), "fuse_unk": true},
            "post_processor": self.with_start(true),
            "decoder": {"type": "Sequence", "decoders": [replace(SPACE, " "), {"type": "ByteFallback"}, {"type": "Fuse"}]},
        })
    }

    /// BERT's WordPiece. GGUF marks the tokens that start a word, and WordPiece those that do not.
    fn word_pieces(&self) -> Value {
        let spelt = |token: &str| match token.strip_prefix(SPACE) {
            Some(start) => start.to_owned(),
            None if token.starts_with('[') && token.ends_with(']') => token.to_owned(),
            None => format!("##{token}"),
        };
        let lowercase = self.get("normalizer.lowercase") != false;
        let first = self.token(if self.get("cls_token_id").is_null() { "bos" } else { "cls" }, 101);
        json!({
            "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
                "strip_accents": self.get("normalizer.strip_accents").as_bool(), "lowercase": lowercase},
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "model": {"type": "WordPiece", "vocab": self.numbered(spelt), "continuing_subword_prefix": "##",
                "unk_token": self.token("unknown", 100).map(|it| it.1), "max_input_chars_per_word": 100},
            // GGUF spells the key so.
            "post_processor": self.around(first, self.token("seperator", 102)),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// Each is the part of one of llama.cpp's test vocabularies that its test texts can reach, and those texts' tokens.
    #[test]
    fn each_kind_gives_the_tokens_that_llama_cpp_expects() {
        let all = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/vocabularies.json"));
        let all: Value = serde_json::from_str(&all.unwrap()).unwrap();
        let (texts, mut wrong) = (all["texts"].as_array().unwrap(), Vec::new());
        for (name, it) in all["vocabularies"].as_object().unwrap() {
            let tokenizer = super::super::from_gguf(Path::new(name), it["keys"].as_object().unwrap()).unwrap();
            let around = tokenizer.encode("").unwrap().len();
            for (text, expected) in texts.iter().zip(it["expected"].as_array().unwrap()) {
                let tokens = tokenizer.encode(text.as_str().unwrap()).unwrap();
                let own = &tokens[around.min(1)..tokens.len() - around / 2];
                wrong.extend((json!(own) != *expected).then(|| format!("{name}: {text}")));
            }
        }
        assert!(texts.len() > 40 && wrong.is_empty(), "{wrong:#?}");
    }
}
