//! MirrorMaker 2's flows.
