//! Finding MirrorMaker 2's flows, and the commands for them.
