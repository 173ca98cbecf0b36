WITH islands AS (
  SELECT island, count(*) AS birds_on_island
  FROM {{ source('field', 'penguins') }}
  GROUP BY island
)

SELECT
  p.*,
  islands.birds_on_island,
  {{ predicted_species() }} AS predicted_species
FROM {{ source('field', 'penguins') }} AS p
JOIN islands ON islands.island = p.island
