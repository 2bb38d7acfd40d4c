"""Key points: the claims that an entity's reviews share, and every review that makes each."""
