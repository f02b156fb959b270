//! Reports in text, JSON and Markdown. They compute no figure.
