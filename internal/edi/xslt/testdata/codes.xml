<codes><code from="tool">T</code><code from="food">F</code></codes>
