"""How the networks that judge a projection are made. Nothing else imports this."""
