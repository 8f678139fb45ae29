"""What sluice itself costs: the installed commands, real daemons and real git, with checks that do nothing."""
