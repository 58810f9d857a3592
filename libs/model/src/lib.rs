//! The semantic model: definitions, their faults and the join graph.
