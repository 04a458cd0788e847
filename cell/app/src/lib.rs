//! A cell's use cases, and the ports that they need.
