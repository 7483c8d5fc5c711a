package serve_test

import _ "github.com/sluice/sluice/internal/endpoint/all" // the tests' jobs name its schemes
