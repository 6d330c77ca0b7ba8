# Builds the web console from web/, and links it into the command. Include it after src/cli.
