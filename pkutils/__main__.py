from pkutils.cli import main

raise SystemExit(main())
