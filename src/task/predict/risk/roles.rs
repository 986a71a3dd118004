//! What each of a model's labels does in a chunk.

use crate::data::{Vocabulary, chunks, continues};

#[derive(Clone, Copy, Debug, Default)]
struct LabelRole {
    /// The number of its type of chunk, unless it is outside.
    kind: Option<usize>,
    may_go_on: bool,
    may_continue: bool,
}

/// The labels by their types of chunk, as [`chunks`] reads them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Roles {
    of_label: Vec<LabelRole>,
    /// The labels of each type.
    pub(super) members: Vec<Vec<usize>>,
    /// The labels that are in no chunk.
    pub(super) outside: Vec<usize>,
}

impl Roles {
    pub fn new(labels: &Vocabulary) -> Self {
        let (mut roles, mut kinds) = (Self::default(), Vocabulary::from_iter([""; 0]));
        for (label, name) in labels.names().enumerate() {
            let kind = chunks(&[name]).first().map(|chunk| kinds.intern(chunk.kind));
            roles.members.resize(kinds.len(), Vec::new());
            kind.map_or(&mut roles.outside, |kind| &mut roles.members[kind]).push(label);
            roles.of_label.push(LabelRole { kind, ..LabelRole::default() });
        }
        for members in &roles.members {
            for (&first, &next) in members.iter().flat_map(|a| members.iter().map(move |b| (a, b)))
            {
                if continues(labels.name(first), labels.name(next)) {
                    roles.of_label[first].may_go_on = true;
                    roles.of_label[next].may_continue = true;
                }
            }
        }
        roles
    }

    pub(super) fn num_labels(&self) -> usize {
        self.of_label.len()
    }

    pub(super) fn kind(&self, label: usize) -> Option<usize> {
        self.of_label[label].kind
    }

    /// Whether two neighbouring labels are in one chunk.
    #[inline]
    pub(super) fn continues(&self, previous: usize, next: usize) -> bool {
        let (previous, next) = (self.of_label[previous], self.of_label[next]);
        previous.may_go_on && next.may_continue && previous.kind == next.kind
    }
}
