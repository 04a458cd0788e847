//! The stateless router in front of the cells.
