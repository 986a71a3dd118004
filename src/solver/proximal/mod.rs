//! The proximal-point loop, and what it asks of the solver inside it.

mod fixed;
pub(super) mod inner;
pub(super) mod outer_loop;
pub(super) mod settings;
pub(super) mod stage;
pub(super) mod standalone;
pub(super) mod subsolver;
