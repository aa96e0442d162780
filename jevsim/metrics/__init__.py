"""JevEval and ConversationalJevEval."""
