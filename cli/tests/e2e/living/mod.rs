//! Conflicts, documents, the graph, kinds, tiers, episodes, the wiki, exports and other embedders.

mod conflicts;
mod documents;
mod embedders;
mod graph;
mod manual;
mod portability;
mod tiers;
mod wiki;
