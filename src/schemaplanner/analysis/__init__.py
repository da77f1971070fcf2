"""Text analysis for ranking and for planning: tokens, stems, literals and the lexicon."""
