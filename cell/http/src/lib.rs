//! HTTP and MCP, the driving side of a cell.
