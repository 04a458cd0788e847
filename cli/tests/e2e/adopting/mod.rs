//! What a new user meets: the README, the review screen, a model as reviewer, imports, and setting up a repository.

mod auto;
mod importing;
mod readme;
mod screen;
mod setting_up;
mod terminal;
