"""The Lark grammars that define all syntax tflog reads."""
