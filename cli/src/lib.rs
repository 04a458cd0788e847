//! The command line of Open Memory Lab.
