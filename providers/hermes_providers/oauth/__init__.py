"""OAuth logins that providers declare: getting tokens, keeping them and renewing them."""
