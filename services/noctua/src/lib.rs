//! The Noctua command line, which also embeds every service.
