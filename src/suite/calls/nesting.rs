//! Which of a trace's nested events stands for a call, so that it counts once.
//!
//! `linear` calls `addmm`, autocast calls an operator again with other types, and `convolution` calls cuDNN's own. The
//! event that says most is the one that counts, and among equals the innermost, which is what ran.

/// How much an event says of its call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Knowledge {
    /// It is a name that someone gave to a stretch of code.
    Scope,
    /// It is an operator that is not known to be harmless.
    Operator,
    /// It is a known operator, in a form that no row can run.
    Kind,
    Row,
}

/// When a call ran, on which thread, and which of the distinct calls it was.
pub struct Span {
    pub thread: usize,
    pub start: f64,
    pub end: f64,
    pub call: usize,
    pub knowledge: Knowledge,
}

/// A span that may hold more.
struct Open<'a> {
    span: &'a Span,
    /// How many calls had been counted when it began.
    counted: usize,
    /// The most that any span inside it says.
    inside: Option<Knowledge>,
}

impl Span {
    /// Times are rounded, so this goes by the middle of `next`.
    fn holds(&self, next: &Self) -> bool {
        next.thread == self.thread && (next.start + next.end) / 2.0 < self.end
    }
}

/// The call of each span that counts.
pub fn counted(mut spans: Vec<Span>) -> Vec<usize> {
    spans.sort_by(|a, b| a.thread.cmp(&b.thread).then(a.start.total_cmp(&b.start)).then(b.end.total_cmp(&a.end)));
    let (mut calls, mut open) = (Vec::new(), Vec::<Open>::new());
    for next in spans.iter().map(Some).chain([None]) {
        while let Some(Open { span, counted, inside }) = open.pop_if(|it| next.is_none_or(|next| !it.span.holds(next)))
        {
            // Of two unknown operators the outer has the name that its user knows.
            let gives_way = inside.is_some_and(|inside| match span.knowledge {
                Knowledge::Operator => inside > Knowledge::Operator,
                own => inside >= own,
            });
            if !gives_way {
                calls.truncate(counted);
                calls.push(span.call);
            }
            if let Some(outer) = open.last_mut() {
                outer.inside = outer.inside.max(inside).max(Some(span.knowledge));
            }
        }
        open.extend(next.map(|span| Open { span, counted: calls.len(), inside: None }));
    }
    calls
}
