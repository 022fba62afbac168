//! The names that other tools have for our columns.

/// Names in lower case and without underscores. Each gives way to a column that has our own name.
pub const ALIASES: &[(&str, &[&str])] = &[
    ("batch", &["batchcount", "batchsize", "batches", "bs", "bsz", "b", "z"]),
    ("trans_a", &["transa", "transposea", "atranspose", "atransposed", "at", "ta", "opa"]),
    ("trans_b", &["transb", "transposeb", "btranspose", "btransposed", "bt", "tb", "opb"]),
    ("dtype", &["atype", "adtype", "indtype", "inputdtype", "inputtype", "datatype"]),
    ("out_dtype", &["d_type", "ctype", "cdtype", "outputdtype", "outputtype", "outtype", "outdtype"]),
    ("acc", &["computetype", "accdtype", "acctype"]),
    ("heads", &["nheads", "nhead", "numhead", "qheads", "numqheads", "nheadsq", "numattentionheads", "hq", "h"]),
    ("kv_heads", &["kvheads", "nheadsk", "nheadskv", "numheadskv", "numkeyvalueheads", "hk", "hkv"]),
    ("seq", &["seqlen", "seqlenq", "qlen", "qseqlen", "seqlength", "nctx", "nctxq", "sq"]),
    ("kv_seq", &["seqlenk", "seqlenkv", "kvseqlen", "klen", "kseqlen", "nctxk", "sk", "skv"]),
    ("head_dim", &["headdim", "dhead", "hdim", "headsize", "d"]),
    ("causal", &["iscausal"]),
    ("calls", &["callcount", "numcalls", "ncalls"]),
];

/// Our name for a column, if it is one of those above.
pub fn ours(column: &str) -> Option<&'static str> {
    // `d_type` is the output's type in BLAS, and `dtype` the inputs'.
    let bare = if column == "d_type" { column.to_owned() } else { column.replace('_', "") };
    ALIASES.iter().find(|(_, aliases)| aliases.contains(&bare.as_str())).map(|(ours, _)| *ours)
}
