//! What only the page needs of this back end.

pub mod identity;
