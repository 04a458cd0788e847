//! A cell's processes.
